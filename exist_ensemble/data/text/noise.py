"""The ways in which people misspell a word, by accident or to get past a filter."""

import re
from collections.abc import Callable, Mapping, Sequence
from random import Random

Change = Callable[[str, Random], str]

# A word of four letters stays readable with one changed. Links, mentions and escapes are skipped.
_WORD = re.compile(r"(?:https?://|www\.|[@&])\S+|\b([^\W\d_]{4,})\b", re.IGNORECASE)

# Digits, symbols, and Cyrillic letters.
_LOOK_ALIKES = {
    "a": "44@\u0430",
    "c": "k\u0441",
    "e": "33\u0435",
    "i": "1!\u0456",
    "l": "1",
    "o": "00\u043e",
    "s": "5$z",
    "t": "7",
    "u": "v*",
}
_UNACCENTED = str.maketrans("áéíóúüñ", "aeiouun")


def _swap(word: str, random: Random) -> str:
    at = random.randrange(1, len(word) - 1)
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


def _drop(word: str, random: Random) -> str:
    at = random.randrange(1, len(word))
    return (word[:at] + word[at + 1 :]).translate(_UNACCENTED)


def _repeat(word: str, random: Random) -> str:
    at = random.randrange(len(word))
    return word[:at] + word[at] * random.randint(1, 2) + word[at:]


def _split(word: str, random: Random) -> str:
    at = random.randrange(1, len(word))
    return f"{word[:at]} {word[at:]}"


def _spell_out(word: str, random: Random) -> str:
    return random.choice("   .-").join(word)


def _join(word: str, _: Random) -> str:
    return f"\b{word}"


def _disguise(word: str, random: Random) -> str:
    places = [at for at, letter in enumerate(word.lower()) if letter in _LOOK_ALIKES]
    letters = list(word.lower())
    for at in random.sample(places, min(len(places), random.choice([1, 1, 2, 3]))):
        letters[at] = random.choice(_LOOK_ALIKES[letters[at]])
    return "".join(letters)


CHANGES: Mapping[str, Sequence[Change]] = {
    "misspellings": (_swap, _drop, _swap, _drop, _repeat),
    "spacing": (_split, _spell_out, _join),
    "look-alikes": (_disguise,),
}


def with_noise(text: str, kinds: Sequence[str], words: int, random: Random) -> str:
    """The text with up to this many of its words changed, each in one of these kinds of way."""
    found = [word for word in _WORD.finditer(text) if word[1]]
    for word in sorted(random.sample(found, min(words, len(found))), key=lambda w: -w.start()):
        change = random.choice(CHANGES[random.choice(kinds)])
        text = text[: word.start()] + change(word[0], random) + text[word.end() :]
    return re.sub(" ?\x08", "", text)  # a backspace takes the space before it
