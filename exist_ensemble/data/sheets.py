"""Excel workbooks."""

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from exist_ensemble.data.columns import Layout
from exist_ensemble.data.grid import MAX_TITLE_LINES, Rows, table_under
from exist_ensemble.data.records import Table, as_cell
from exist_ensemble.errors import ExistError, accessing, first_line, listed


def open_workbook(path: Path, known: Collection[str], layout: Layout) -> Table:
    """The one sheet that has a table of posts or labels."""
    with _workbook(path) as book:
        titles = [sheet.title for sheet in book.worksheets]
    headers = {
        title: max(top, key=lambda row: layout.rank(row[1], known))
        for title in titles
        if (top := list(islice(_rows(path, title), MAX_TITLE_LINES + 1)))
    }
    if not headers:
        return Table(path, (), ())
    wanted = {"text"} & {*known} or {*known}
    tables = [title for title, (_, row) in headers.items() if wanted & {*layout.names(row)}]
    if len(tables) > 1:
        raise ExistError(
            f"{path} has tables on the sheets {listed(tables)}. Save one of them on its own."
        )
    title = (tables or list(headers))[0]
    start, header = headers[title]

    def rows() -> Rows:  # a sheet leaves out the empty cells at the end of a row
        return ((n, row + [""] * len(header)) for n, row in _rows(path, title) if n > start)

    return table_under(path, header, rows, known, layout)


def _rows(path: Path, title: str) -> Rows:
    """A formula counts as its value. A text that a script saved as a formula has none."""
    with _workbook(path, data_only=True) as values, _workbook(path) as formulas:
        sheets = values[title], formulas[title]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs record too few rows
        for line, rows in enumerate(zip(*sheets, strict=True), start=1):
            cells = [a if a.value is not None else b for a, b in zip(*rows, strict=True)]
            if any(row := [_shown(cell) for cell in cells]):
                yield line, row


def _shown(cell: Any) -> str:
    if isinstance(cell.value, str):
        return str(unescape(cell.value))
    text = as_cell(cell.value)
    zeros = text.isdigit() and re.fullmatch("0+", cell.number_format)
    return text.zfill(len(cell.number_format)) if zeros else text


@contextmanager
def _workbook(path: Path, data_only: bool = False) -> Iterator[Any]:
    with accessing(path, "read"), path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                book = load_workbook(file, read_only=True, data_only=data_only)
            with closing(book):
                yield book
        except Exception as error:  # zipfile, XML and openpyxl share no base class
            raise ExistError(f"{path} is not an xlsx workbook: {first_line(error)}") from error
