"""Which language's members a post goes to."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from langdetect import PROFILES_DIRECTORY, DetectorFactory, LangDetectException

from exist_ensemble.data.normalise import WORDS_ONLY, normalise
from exist_ensemble.errors import ExistError, listed

_NAMES = {
    **dict.fromkeys(("english", "inglés", "ingles"), "en"),
    **dict.fromkeys(("spanish", "español", "espanol", "castellano"), "es"),
}


@lru_cache(256)
def language_code(cell: str) -> str:
    """`ES`, `es-MX` and `Spanish` are all `es`."""
    name = re.sub(r"(?<=\w)[-_].*", "", normalise(cell, WORDS_ONLY).lower())
    return _NAMES.get(name, name)


def check_language(marked: str, languages: Sequence[str], origin: str) -> None:
    if marked and marked not in languages:
        raise ExistError(
            f"{origin}: the language {listed([marked])} has no members here; expected one of "
            f"{listed(languages)}. Correct it, leave it empty to have it detected, or train "
            "with a backbone for it."
        )


def detect_language(text: str, languages: Sequence[str]) -> str:
    """The likeliest of `languages`, or the first of them for a text with no words to judge by."""
    if len(languages) == 1:
        return languages[0]
    detector = _detectors(tuple(languages)).create()
    # langdetect skips words written in capitals, and many posts are shouted.
    detector.append(normalise(text[: detector.max_text_length], WORDS_ONLY).lower())
    try:
        return language_code(detector.detect())
    except LangDetectException:
        return languages[0]


@cache
def _detectors(languages: tuple[str, ...]) -> DetectorFactory:
    """A seeded detector that knows no other languages, so it cannot answer with one."""
    profiles = [
        path
        for path in sorted(Path(PROFILES_DIRECTORY).iterdir())
        if language_code(path.name) in languages
    ]
    if unknown := sorted({*languages} - {language_code(path.name) for path in profiles}):
        raise ExistError(
            f"langdetect cannot recognise {listed(unknown)}. Give every row its language in a "
            "'language' column."
        )
    factory = DetectorFactory()
    factory.load_json_profile([path.read_text(encoding="utf-8") for path in profiles])
    factory.set_seed(0)
    return factory
