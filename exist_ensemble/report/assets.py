"""A report's figures and tables as files for a paper: PDF, LaTeX and Markdown."""

from pathlib import Path

from exist_ensemble.markup import as_markdown_text
from exist_ensemble.report.blocks import Block, Chart, Grid

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # which the line break before a row would take as its argument
    "*": "{*}",
}


def save(block: Block, stem: Path) -> None:
    if isinstance(block, Chart):
        block.figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
    elif not block.quotes_posts:
        for suffix, text in ((".tex", latex(block)), (".md", markdown(block))):
            Path(f"{stem}{suffix}").write_text(text, encoding="utf-8", errors="replace")


def latex(grid: Grid) -> str:
    """It needs the booktabs package."""

    def text(cell: str) -> str:
        return " ".join(cell.split()).translate(str.maketrans(_LATEX))

    header, *rows = (" & ".join(map(text, row)) + r" \\" for row in (grid.header, *grid.rows))
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{text(grid.caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(grid.header) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def markdown(grid: Grid) -> str:
    header, *rows = (
        f"| {' | '.join(map(as_markdown_text, r))} |" for r in (grid.header, *grid.rows)
    )
    rule = "|---" + "|--:" * (len(grid.header) - 1) + "|"
    return "\n".join([as_markdown_text(grid.caption), "", header, rule, *rows]) + "\n"
