"""Excel workbooks."""

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.grid import MAX_TITLE_LINES, Lines, positions, table_under
from exist_ensemble.data.files.rows import RawTable
from exist_ensemble.errors import ExistError, first_line, listed
from exist_ensemble.reading import InputFile

_DIGITS = 15  # that Excel keeps of a number


def open_workbook(file: InputFile, known: Collection[str], reading: ReadOptions) -> RawTable:
    """The one sheet that has a table of posts or labels."""
    with _workbook(file) as book:
        titles = [sheet.title for sheet in book.worksheets]
    headers = {}
    for title in titles:
        filled = ((n, [*map(as_cell, row)]) for n, row, _ in _lines(file, title) if row)
        if (top := list(islice(filled, MAX_TITLE_LINES + 1))) and reading.header:
            headers[title] = max(top, key=lambda row: reading.rank(row[1], known))
        elif top:
            headers[title] = 0, positions(max(len(row) for _, row in top))
    if not headers:
        return RawTable(file.path, lambda: iter(()))
    wanted = {"text"} & {*known} or {*known}
    tables = [title for title, (_, row) in headers.items() if reading.rank(row, wanted)[0]]
    if len(tables) > 1:
        raise ExistError(
            f"{file.path} has tables on the sheets {listed(tables)}. Save one of them on its own."
        )
    title = (tables or list(headers))[0]
    start, header = headers[title]

    def lines() -> Lines:  # a sheet leaves out the empty cells at the end of a row
        padding = [None] * len(header)
        return ((n, row + padding, "") for n, row, _ in _lines(file, title) if n > start)

    return table_under(file.path, header, lines, known, reading, is_all_text=False)


def _lines(file: InputFile, title: str) -> Lines:
    """A formula counts as its value. A text that a script saved as a formula has none."""
    with _workbook(file, data_only=True) as values, _workbook(file) as formulas:
        sheets = values[title], formulas[title]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs record too few rows
        for line, rows in enumerate(zip(*sheets, strict=True), start=1):
            row = [_shown(a if a.value is not None else b) for a, b in zip(*rows, strict=True)]
            yield line, row if any(map(as_cell, row)) else [], ""


def _shown(cell: Any) -> object:
    if isinstance(value := cell.value, str):
        return unescape(value)
    text = as_cell(value)
    if not text.isdigit():
        return value
    if len(text) > _DIGITS + 1 and not text[_DIGITS:].strip("0"):
        return float(value)  # which shows that it was rounded
    zeros = re.fullmatch("00+", cell.number_format)
    return text.zfill(len(cell.number_format)) if zeros else value


@contextmanager
def _workbook(file: InputFile, data_only: bool = False) -> Iterator[Any]:
    with file.open() as stream:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                book = load_workbook(stream, read_only=True, data_only=data_only)
            with closing(book):
                yield book
        except Exception as error:  # zipfile, XML and openpyxl share no base class
            raise ExistError(f"{file.path} is not an xlsx workbook: {first_line(error)}") from error
