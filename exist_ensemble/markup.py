"""Pages from templates, and tables for a paper, in which users' text stays text."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

DASH = "\N{EN DASH}"
"""In a table, where a figure does not exist."""

Cells = Sequence[Sequence[str]]
"""The header, then the rows."""

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        "[": "{[}",  # which the line break before a row would take as its argument
        "*": "{*}",
        DASH: r"\textendash{}",
    }
)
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


def markdown_table(caption: str, cells: Cells, left: int = 1) -> str:
    """The first `left` columns hold names, and the rest figures."""
    header, *rows = (f"| {' | '.join(map(as_markdown_text, row))} |" for row in cells)
    rule = "|---" * left + "|--:" * (len(cells[0]) - left) + "|"
    return "\n".join([as_markdown_text(caption), "", header, rule, *rows, ""])


def latex_table(caption: str, cells: Cells, left: int = 1) -> str:
    """Likewise. It needs no package."""
    header, *rows = (" & ".join(map(_as_latex_text, row)) + r" \\" for row in cells)
    lines = [
        *(r"\begin{table*}", r"\centering\small", rf"\caption{{{_as_latex_text(caption)}}}"),
        rf"\begin{{tabular}}{{{('l' * left).ljust(len(cells[0]), 'r')}}}",
        *(r"\hline", header, r"\hline", *rows, r"\hline"),
        *(r"\end{tabular}", r"\end{table*}"),
    ]
    return "\n".join([*lines, ""])


TABLE_FORMATS = {".md": markdown_table, ".tex": latex_table}


def _as_latex_text(text: str) -> str:
    """Two hyphens or commas would join into another character."""
    return re.sub(r"([-,])(?=\1)", r"\1{}", " ".join(text.split()).translate(_LATEX))
