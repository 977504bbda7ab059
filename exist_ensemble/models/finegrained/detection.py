"""S-det's weakly labelled posts (Abburi et al., section 3.1): accounts of sexism, and of life."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from exist_ensemble.data.text.sentences import lower_words, split_sentences
from exist_ensemble.errors import ExistError, listed


@dataclass(frozen=True)
class Detection:
    text: str
    about_sexism: bool


def detection_posts(
    pools: Mapping[bool, tuple[Path, Sequence[str]]],
    labelled: Sequence[str],
    keywords: Collection[str],
    seed: int,
) -> list[Detection]:
    """Up to one post for each labelled one, half from each pool, that reads like an account."""
    from textblob.en.taggers import PatternTagger

    tagger, wanted = PatternTagger(), {keyword.lower() for keyword in keywords}
    words = max(len(text.split()) for text in labelled)
    sentences = max(len(split_sentences(text)) for text in labelled)

    def is_account(text: str) -> bool:
        return (
            not wanted.isdisjoint(lower_words(text))
            and len(text.split()) <= words
            and len(split_sentences(text)) <= sentences
            and any(tag == "VBD" for _, tag in tagger.tag(text))  # last, because it is slow
        )

    posts = []
    for about_sexism, (path, texts) in pools.items():
        shuffled = random.Random(seed).sample(texts, len(texts))
        accounts = list(islice(filter(is_account, shuffled), len(labelled) // 2))
        if not accounts:
            raise ExistError(
                f"{path} has no post that s_det can use. Expected English posts that are in no "
                f"other file, with one of the words {listed(keywords)}, a past-tense verb, and at "
                f"most {words} words and {sentences} sentences. Add some, or switch s_det off."
            )
        posts += [Detection(text, about_sexism) for text in accounts]
    return posts


def pair_up(
    labelled: Mapping[int, int], posts: Sequence[Detection], lengths: Sequence[int], seed: int
) -> dict[int, int]:
    """A random one of `posts` for each labelled row (row to length), half of them of each kind.

    The paper pairs them at random. Pairing them in order of length saves padding.
    """
    rng, drawn = random.Random(seed), []
    for kind, count in ((True, len(labelled) // 2), (False, (len(labelled) + 1) // 2)):
        pool = [index for index, post in enumerate(posts) if post.about_sexism == kind]
        drawn += pool * (count // len(pool)) + rng.sample(pool, count % len(pool))
    rng.shuffle(drawn)
    drawn.sort(key=lengths.__getitem__)
    return dict(zip(sorted(labelled, key=labelled.__getitem__), drawn, strict=True))
