"""A report's figures and tables as files for a paper: PDF, LaTeX and Markdown."""

from pathlib import Path

from exist_ensemble.markup import TABLE_FORMATS
from exist_ensemble.report.blocks import Block, Chart


def save(block: Block, stem: Path) -> None:
    if isinstance(block, Chart):
        block.figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
    elif not block.quotes_posts:
        for suffix, as_table in TABLE_FORMATS.items():
            text = as_table(block.caption, [block.header, *block.rows])
            Path(f"{stem}{suffix}").write_text(text, encoding="utf-8", errors="replace")
