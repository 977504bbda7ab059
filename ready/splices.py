"""More posts for the teacher to score: the start of one real post with the end of another.

A student copies its teacher only where it has seen the teacher's answers, and there is little open
text like EDOS's. Joined at a word that both posts have, a splice mostly still reads as English.
"""

import random
from collections import defaultdict

import pandas as pd

_WORDS = range(6, 31)
_SEXIST_WEIGHT = 2  # a quarter of the posts are sexist, and the hard cases lie near those


def spliced(posts: pd.DataFrame, count: int) -> pd.DataFrame:
    weights = (posts.sexist == "yes").map({True: _SEXIST_WEIGHT, False: 1})
    places = defaultdict(list)
    for words in posts.text.repeat(weights).str.split():
        for index, word in enumerate(words[1:-1], start=1):
            places[word.lower()].append((words, index))
    every = [place for same in places.values() for place in same]
    generator, real, texts = random.Random(0), set(posts.text), {}
    while len(texts) < count:
        first, end = generator.choice(every)
        second, start = generator.choice(places[first[end].lower()])
        words = [*first[:end], *second[start:]]
        if first != second and len(words) in _WORDS and (text := " ".join(words)) not in real:
            texts[text] = None
    return pd.DataFrame({"text": list(texts), "language": "en"})
