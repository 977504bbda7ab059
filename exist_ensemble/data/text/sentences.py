"""A post's sentences and words."""

import re

_TITLE = r"(?<!\bMr\.)(?<!\bMs\.)(?<!\bMrs\.)(?<!\bDr\.)(?<!\bSr\.)(?<!\bSra\.)(?<!\bvs\.)"
_INITIALS = r"(?<!\b\w\.\w\.)"  # e.g., i.e., U.S.
SENTENCE_END = re.compile(rf"""(?:(?<=[.!?…])|(?<=[.!?…]["'”)])){_TITLE}{_INITIALS}\s+""")
_WORD = re.compile(r"\w+")


def split_sentences(text: str) -> list[str]:
    """At least one sentence, even for an empty text."""
    return SENTENCE_END.split(text.strip())


def lower_words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
