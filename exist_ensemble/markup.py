"""Pages from templates, in which users' text stays text."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def templates(package: str) -> "Environment":
    """Those in a package's folder. HTML escapes itself, and Markdown has the filter `text`."""
    # Here, because an install for prediction alone has no jinja2.
    from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

    pages = Environment(
        loader=PackageLoader(package, "."),
        autoescape=select_autoescape(["html.jinja"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.filters["text"] = as_markdown_text
    return pages


def as_markdown_text(value: object) -> str:
    """On one line, so that it fits in a table's cell."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
