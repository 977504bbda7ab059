"""CSV and TSV files, with any usual separator and any title above the header."""

import csv
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from exist_ensemble.data.records import MAX_CELL_CHARACTERS, OnDisk, Record, Table, column_names
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.files import read_lines

MAX_TITLE_LINES = 20

_DELIMITERS = "\t,;|"


def open_delimited(path: Path, known: Collection[str]) -> Table:
    lines = list(islice(read_lines(path), MAX_TITLE_LINES + 1))
    if "\0" in "".join(lines)[:1000]:
        raise ExistError(f"{path} is not a text table. Save it as CSV or TSV in UTF-8.")
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    usual = "," if path.suffix.lower() == ".csv" else "\t"
    headers = [
        (number, delimiter, column_names(names))
        for number, line in enumerate(lines)
        if line.strip()
        for delimiter in usual + _DELIMITERS
        for names in csv.reader([line[:MAX_CELL_CHARACTERS]], delimiter=delimiter)
    ]
    if not headers:
        return Table(path, (), ())
    number, delimiter, columns = max(headers, key=lambda header: len({*header[2]} & {*known}))
    if twice := [name for name in known if columns.count(name) > 1]:
        raise ExistError(f"{path} has the column {twice[0]!r} twice. Remove or rename one.")
    if not {*columns} & {*known}:
        raise ExistError(
            f"{path} should have a header line with columns such as {listed(known)}, but starts "
            f"with {listed(columns)}. Add or rename the columns."
        )
    records = OnDisk(lambda: _records(path, columns, _rows(path, delimiter, skip=number + 1)))
    return Table(path, _named(columns), records)


def read_headerless(path: Path, columns: Sequence[str]) -> Table:
    """Read a tab-separated file whose columns its format fixes."""
    return Table(path, columns, list(_records(path, columns, _rows(path, "\t"))))


def _rows(path: Path, delimiter: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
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


def _named(columns: Sequence[str]) -> Sequence[str]:
    """Without the empty columns that a spreadsheet leaves on the right."""
    return columns[: max(index for index, name in enumerate(columns) if name) + 1]


def _records(
    path: Path, columns: Sequence[str], rows: Iterable[tuple[int, list[str]]]
) -> Iterator[Record]:
    named = _named(columns)
    for line, cells in rows:
        if not "".join(cells).strip():
            continue
        if len(cells) < len(named) or "".join(cells[len(columns) :]).strip():
            raise ExistError(
                f"{path}, line {line}: expected {len(named)} cells ({listed(named)}), found "
                f"{len(cells)}. Put quotes round a text that holds the separator or a line break."
            )
        yield Record(line, dict(zip(named, cells, strict=False)))
