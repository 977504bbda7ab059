"""CSV and TSV files, and files of one text a line."""

import csv
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any

from exist_ensemble.data.files.cells import MAX_CELL_CHARACTERS, without_guard
from exist_ensemble.data.files.columns import ReadOptions, plain
from exist_ensemble.data.files.grid import (
    MAX_TITLE_LINES,
    Lines,
    positions,
    rows_under,
    table_under,
)
from exist_ensemble.data.files.rows import RawTable
from exist_ensemble.errors import ExistError
from exist_ensemble.progress import log
from exist_ensemble.reading import NOT_TEXT, InputFile, is_damaged

_DELIMITERS = "\t,;|"
_QUOTES_ADVICE = (
    'A quoted text looks like "She said ""no"" twice". If quotes here are only part of the '
    "texts, add --no-quotes."
)


def open_delimited(file: InputFile, known: Collection[str], reading: ReadOptions) -> RawTable:
    path, top = file.path, list(islice(file.lines(), MAX_TITLE_LINES + 1))
    if "".join(top)[:1000].count("\0") > 1:  # one may be a post's own
        raise ExistError(f"{path} is not a text table. Save it as xlsx, or as CSV in UTF-8.")
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    delimiters = dict.fromkeys(("," if file.suffix == ".csv" else "\t") + _DELIMITERS)
    headers = [
        (number, delimiter, _cells(line[:MAX_CELL_CHARACTERS], delimiter, reading))
        for number, line in enumerate(top)
        if line.strip()
        for delimiter in delimiters
    ]
    if not headers:
        return RawTable(path, lambda: iter(()))
    start = headers[0][0]
    may_be_texts = file.suffix == ".txt" and "text" in known and "text" not in reading.columns
    if reading.header:
        number, delimiter, header = max(
            headers, key=lambda each: (reading.rank(each[2], known), -each[0], len(each[2]))
        )
        is_texts = may_be_texts and not _is_header(header, reading, known, number == start)
        if may_be_texts and not is_texts and number > start:
            log.warning(f"{path}: line {number + 1} is taken as the header, under a title.")
    else:
        number, is_texts = -1, may_be_texts
        delimiter, header = _without_header(top, [*delimiters], reading)
    if is_texts:
        return RawTable(path, lambda: rows_under(["text"], _texts(file), 1), ["text"], True)
    # Only we write these two first and the text later, and only we put ' before a formula.
    is_ours = header[:2] == ["id", "language"] and "text" not in reading.names(header[2:3])

    def lines() -> Lines:
        rows = _rows(islice(file.lines(), number + 1, None), delimiter, len(header), reading.quotes)
        for line, cells, fault in rows:
            yield number + 1 + line, [*map(without_guard, cells)] if is_ours else cells, fault

    return table_under(path, header, lines, known, reading, is_all_text=True)


def open_fixed(file: InputFile, columns: Sequence[str]) -> RawTable:
    """A tab-separated file with no header, whose columns its format fixes."""
    width = len(columns)
    return RawTable(
        file.path, lambda: rows_under(columns, _rows(file.lines(), "\t", width), width), columns
    )


def _is_header(
    line: list[str], reading: ReadOptions, known: Collection[str], is_first: bool
) -> bool:
    """In a file of one text a line, an early text may well be a word such as "comment"."""
    if "text" not in reading.names(line):
        return False
    is_alone = is_first and len(line) == 1
    return (
        is_alone or reading.rank(line, known)[0] > 1 or bool({"text", "post"} & {*map(plain, line)})
    )


def _without_header(
    top: list[str], delimiters: list[str], reading: ReadOptions
) -> tuple[str, list[str]]:
    """The delimiter that splits most of the first rows alike."""

    def shape(delimiter: str) -> tuple[int, int]:
        rows = _rows(iter(top), delimiter, 0, reading.quotes is not False)
        widths = [len(cells) for _, cells, _ in rows if cells] or [1]
        width = max(widths, key=widths.count)
        return widths.count(width) * (width > 1 and 2 * widths.count(width) > len(widths)), width

    delimiter = max(delimiters, key=lambda each: shape(each)[0])
    return delimiter, positions(shape(delimiter)[1])


def _texts(file: InputFile) -> Lines:
    for line, text in enumerate(file.lines(), start=1):
        yield line, [text.rstrip("\r\n")] if text.strip() else [], NOT_TEXT * is_damaged(text)


def _cells(line: str, delimiter: str, reading: ReadOptions) -> list[str]:
    quoting: Any = csv.QUOTE_NONE if reading.quotes is False else csv.QUOTE_MINIMAL
    return next(csv.reader([line], delimiter=delimiter, quoting=quoting))


def _rows(lines: Iterator[str], delimiter: str, width: int, quotes: bool | None = None) -> Lines:
    """A row that fails costs one line: those that its open quote took in are read again."""
    taken, again = list[str](), deque[str]()

    def take() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    # Scripts often join cells with tabs and quote nothing, and a text may start with a quote.
    may_be_unquoted, number, reader = quotes is None and delimiter == "\t", 1, None
    quoting: Any = csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL
    while True:
        reader = reader or csv.reader(take(), delimiter=delimiter, quoting=quoting, strict=True)
        try:
            cells, fault = next(reader), ""
        except StopIteration:
            return
        except csv.Error as error:
            cells, fault, reader = [], _cause(error), None
        if fault or len(taken) > 1:
            are_rows = [each.count(delimiter) == width - 1 for each in taken if each.strip()]
            is_row = may_be_unquoted and are_rows[:1] == [True]
            if not fault and is_row and width > 1 and all(are_rows) and len(cells) == width:
                fault = (
                    f"a quote here closes on a later line, so {len(are_rows)} rows may be one. If "
                    "quotes are only part of the texts, add --no-quotes; otherwise --quotes."
                )
            elif is_row and len(cells) != width and len(taken[0]) <= MAX_CELL_CHARACTERS:
                cells, fault = [], ""
            if fault or not cells:
                cells = taken[0].rstrip("\r\n").split(delimiter)
                again.extendleft(reversed(taken[1:]))
                del taken[1:]
        yield number, cells, fault or NOT_TEXT * any(map(is_damaged, taken))
        number += len(taken)
        taken.clear()


def _cause(error: csv.Error) -> str:
    if "field limit" in str(error):
        return (
            f"a cell is over {MAX_CELL_CHARACTERS:,} characters long, or its quote is not closed."
        )
    return f"a cell opens with a quote that does not close at its end. {_QUOTES_ADVICE}"
