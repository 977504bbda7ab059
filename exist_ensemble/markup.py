"""Users' text, written so that Markdown shows it as it is."""

import re

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def as_markdown_text(value: object) -> str:
    """On one line, so that it fits in a table's cell."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
