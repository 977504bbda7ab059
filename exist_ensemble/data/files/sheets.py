"""Workbooks, which are read once and held in memory."""

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from io import BytesIO
from typing import Any
from zipfile import ZipFile, is_zipfile

from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.grid import HEAD_ROWS, Line, find_header, table_under
from exist_ensemble.data.files.plan import RawTable
from exist_ensemble.data.files.prose import is_prose
from exist_ensemble.errors import ExistError, first_line, listed
from exist_ensemble.reading import InputFile

_DIGITS = 15  # that Excel keeps of a number
_MAX_CELLS = 50_000_000

_Sheets = Iterator[tuple[str, Iterator[list[object]]]]


def open_workbook(file: InputFile, known: Collection[str], reading: ReadOptions) -> RawTable:
    """The one sheet that has a table of posts or labels."""
    if not (sheets := _sheets(file)):
        raise ExistError(
            f"{file.path} is empty: no sheet has a filled cell, and pictures are not read.",
            "Put each post in a cell, under a header such as 'text'.",
        )
    heads = {title: [row for row in rows if row[1]][:HEAD_ROWS] for title, rows in sheets.items()}
    headers = {title: find_header(head, known, reading) for title, head in heads.items()}
    wanted = {"text"} & {*known} or {*known}
    worded = [
        t for t, head in heads.items() if any(is_prose(as_cell(c)) for r in head[1:] for c in r[1])
    ]
    tables = [title for title in sheets if wanted & {*headers[title].roles}] or worded
    if "text" in known and tables:  # another month's, say, whose posts have another header
        shared = {*filter(None, headers[tables[0]].cells)}
        tables += [t for t in worded if t not in tables and shared & {*headers[t].cells}]
    if len(tables) > 1:
        raise ExistError(
            f"{file.path} has tables on the sheets {listed(tables)}.", "Save each on its own."
        )
    header = headers[title := (tables or [*sheets])[0]]
    width = max(len(row[1]) for row in sheets[title])
    if not header.line:  # a sheet leaves out the empty cells at the end of a row
        header = find_header([(1, ["-"] * width, None)], known, reading)
    header = header._replace(cells=[*header.cells, *[""] * (width - len(header.cells))])
    rows = [row for row in sheets[title] if row[0] > header.line]

    def lines() -> Iterator[Line]:
        return ((n, row and row + [None] * (width - len(row)), None) for n, row, _ in rows)

    table = table_under(file.path, f"Sheet {title!r}", header, (lines(), lines), known, reading)
    if "text" in known and (unread := [other for other in worded if other != title]):
        note = f"Only the sheet {title!r} is read, and not {listed(unread)}, which has text too."
        return replace(table, layout=replace(table.layout, warnings=(*table.layout.warnings, note)))
    return table


def _sheets(file: InputFile) -> dict[str, list[Line]]:
    """Those that have a filled cell."""
    if not (content := b"".join(file.blocks())):
        return {}
    sheets, cells = dict[str, list[Line]](), 0
    try:
        if is_zipfile(BytesIO(content)):
            size = sum(each.file_size for each in ZipFile(BytesIO(content)).infolist())
            if size > max(10**8, 100 * len(content)):
                raise ValueError(f"it unzips to {size:,} bytes, over 100 times its size")
        for title, rows in (_xlsx if file.suffix in (".xlsx", ".xlsm") else _others)(content):
            for line, row in enumerate(rows, start=1):
                if (cells := cells + len(row)) > _MAX_CELLS:
                    raise ValueError(f"it has over {_MAX_CELLS:,} cells")
                while row and row[-1] in (None, ""):
                    row.pop()
                if row or title in sheets:
                    sheets.setdefault(title, []).append((line, row, None))
    except Exception as error:  # zipfile, XML and the two libraries share no base class
        raise ExistError(
            f"{file.path} cannot be read as an {file.suffix[1:]} workbook: {first_line(error)}.",
            "Open it, and save it as xlsx or CSV.",
        ) from error
    return sheets


def _xlsx(content: bytes) -> _Sheets:
    """calamine would lose an id's leading zeros, and run out of memory for one far-off cell."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    def shown(value: Any, typed: Any) -> object:
        """A formula counts as its value. A text that a script saved as a formula has none."""
        cell = value if value.value is not None else typed
        if isinstance(cell.value, str):
            return unescape(cell.value)
        if cell.value is not None and re.fullmatch("00+", cell.number_format):
            digits = as_cell(_number(cell.value))
            return digits.zfill(len(cell.number_format)) if digits.isdigit() else cell.value
        return _number(cell.value)

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        books = [load_workbook(BytesIO(content), True, data_only=only) for only in (True, False)]
    with closing(books[0]), closing(books[1]):
        for values, typed in zip(*(book.worksheets for book in books), strict=True):
            for sheet in (values, typed):
                sheet.reset_dimensions()  # some programs record too few rows
            yield values.title, ([*map(shown, *rows)] for rows in zip(values, typed, strict=True))


def _others(content: bytes) -> _Sheets:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_filelike(BytesIO(content)) as book:
        for title in book.sheet_names:
            rows = book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            yield title, ([*map(_number, row)] for row in rows)


def _number(value: object) -> object:
    """A whole number is an integer, unless Excel has rounded it, which a float then shows."""
    if isinstance(value, int | float) and (digits := as_cell(value)).isdigit():
        is_rounded = len(digits) > _DIGITS + 1 and not digits[_DIGITS:].strip("0")
        return float(value) if is_rounded else int(value)
    return value
