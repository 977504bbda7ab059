"""The language that a row states."""

import re
from collections.abc import Sequence
from functools import lru_cache

from exist_ensemble.data.files.records import RowError
from exist_ensemble.data.text.normalise import WORDS_ONLY, normalise
from exist_ensemble.errors import listed

_NAMES = {
    **dict.fromkeys(("english", "inglés", "ingles", "eng", "ing"), "en"),
    **dict.fromkeys(
        ("spanish", "español", "espanol", "castellano", "spa", "esp", "castilian"), "es"
    ),
    # ISO 639's codes for no language in particular, Twitter's own, and those of scripts.
    **dict.fromkeys(("und", "zxx", "mul", "mis"), ""),
    **dict.fromkeys(("art", "qam", "qct", "qht", "qme", "qst"), ""),
    **dict.fromkeys(("un", "unk", "unknown", "undetermined", "xx", "-", "?"), ""),
    **dict.fromkeys(("na", "n/a", "nan", "none", "null"), ""),
}


@lru_cache(256)
def language_code(cell: str) -> str:
    """`ES`, `es-MX`, `ESP` and `Español (España)` are all `es`. "Undetermined" is empty."""
    name = re.sub(r"(?<=\w)[-_].*|\s*[(;].*", "", normalise(cell, WORDS_ONLY).lower()).rstrip(".")
    return _NAMES.get(name, _NAMES.get(name.partition(" ")[0]) or name)


def check_language(marked: str, languages: Sequence[str], origin: str) -> None:
    """For a row to learn from."""
    if marked and marked not in languages:
        raise RowError(
            f"{origin}: the language {listed([marked])} has no members here; expected one of "
            f"{listed(languages)}.",
            "Correct it, leave it empty to have it detected, or train with a backbone for it.",
        )
