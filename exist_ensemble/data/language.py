"""The language that a row states."""

import re
from collections.abc import Sequence
from functools import lru_cache

from exist_ensemble.data.files.records import RowError
from exist_ensemble.data.normalise import WORDS_ONLY, normalise
from exist_ensemble.errors import listed

_NAMES = {
    **dict.fromkeys(("english", "inglés", "ingles", "eng"), "en"),
    **dict.fromkeys(("spanish", "español", "espanol", "castellano", "spa"), "es"),
    # ISO 639's codes for no language in particular, Twitter's own, and those of scripts.
    **dict.fromkeys(("und", "zxx", "mul", "mis"), ""),
    **dict.fromkeys(("art", "qam", "qct", "qht", "qme", "qst"), ""),
    **dict.fromkeys(("un", "unk", "unknown", "undetermined", "xx", "-", "?"), ""),
    **dict.fromkeys(("na", "n/a", "nan", "none", "null"), ""),
}


@lru_cache(256)
def language_code(cell: str) -> str:
    """`ES`, `es-MX` and `Spanish` are all `es`. A code for "undetermined" is empty."""
    name = re.sub(r"(?<=\w)[-_].*", "", normalise(cell, WORDS_ONLY).lower().removesuffix("."))
    return _NAMES.get(name, name)


def language_fault(marked: str, languages: Sequence[str]) -> str:
    if not marked or marked in languages:
        return ""
    return (
        f"the language {listed([marked])} has no members here; expected one of "
        f"{listed(languages)}. Correct it, leave it empty to have it detected, or train with a "
        "backbone for it."
    )


def check_language(marked: str, languages: Sequence[str], origin: str) -> None:
    if fault := language_fault(marked, languages):
        raise RowError(f"{origin}: {fault}")
