"""CSV and TSV files, and files of one text a line."""

import csv
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from exist_ensemble.data.columns import Layout, plain
from exist_ensemble.data.grid import MAX_TITLE_LINES, Rows, records_of, table_under
from exist_ensemble.data.records import MAX_CELL_CHARACTERS, OnDisk, Record, Table, check_size
from exist_ensemble.errors import ExistError
from exist_ensemble.files import read_lines
from exist_ensemble.progress import log

_DELIMITERS = "\t,;|"


def open_delimited(path: Path, known: Collection[str], layout: Layout) -> Table:
    lines = list(islice(read_lines(path), MAX_TITLE_LINES + 1))
    if "\0" in "".join(lines)[:1000]:
        raise ExistError(f"{path} is not a text table. Save it as xlsx, or as CSV in UTF-8.")
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    usual = "," if path.suffix.lower() == ".csv" else "\t"
    headers = [
        (number, delimiter, names)
        for number, line in enumerate(lines)
        if line.strip()
        for delimiter in usual + _DELIMITERS
        for names in csv.reader([line[:MAX_CELL_CHARACTERS]], delimiter=delimiter)
    ]
    if not headers:
        return Table(path, (), ())
    number, delimiter, header = max(headers, key=lambda each: layout.rank(each[2], known))
    if path.suffix.lower() == ".txt" and "text" in known and not layout.columns:
        if not _is_header(header, layout, known, is_first=number == headers[0][0]):
            return Table(path, ("text",), OnDisk(lambda: _texts(path)))
        if number > headers[0][0]:
            log.warning(f"{path}: line {number + 1} is taken as the header, under a title.")
    return table_under(path, header, lambda: _rows(path, delimiter, number + 1), known, layout)


def read_headerless(path: Path, columns: Sequence[str]) -> Table:
    """Read a tab-separated file whose columns its format fixes."""
    return Table(path, columns, list(records_of(path, columns, columns, _rows(path, "\t"))))


def _is_header(line: list[str], layout: Layout, known: Collection[str], is_first: bool) -> bool:
    """In a file of one text a line, an early text may well be a word such as "comment"."""
    if "text" not in layout.names(line):
        return False
    is_alone = is_first and len(line) == 1
    return (
        is_alone or layout.rank(line, known)[0] > 1 or bool({"text", "post"} & {*map(plain, line)})
    )


def _texts(path: Path) -> Iterator[Record]:
    for line, ended in enumerate(read_lines(path), start=1):
        if (text := ended.rstrip("\r\n")).strip():
            yield check_size(path, Record(line, {"text": text}, {"text": text}))


def _rows(path: Path, delimiter: str, skip: int = 0) -> Rows:
    reader = csv.reader(islice(read_lines(path), skip, None), delimiter=delimiter, strict=True)
    start = skip + 1
    try:
        for cells in reader:
            yield start, cells
            start = skip + reader.line_num + 1
    except csv.Error as error:
        cause = (
            f"a cell is over {MAX_CELL_CHARACTERS:,} characters long, or its quote is not closed"
            if "field limit" in str(error)
            else "a cell opens with a quote that does not close at its end"
        )
        raise ExistError(
            f'{path}, line {start}: {cause}. A quoted text looks like "She said ""no"" twice".'
        ) from error
