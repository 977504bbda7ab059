"""A file of rows to records that know their line numbers."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from exist_ensemble.errors import ExistError, accessing, first_line, listed
from exist_ensemble.files import read_text
from exist_ensemble.tasks import FINEGRAINED

MAX_CELL_CHARACTERS = 1_000_000
MAX_TITLE_LINES = 20

_DELIMITERS = "\t,;|"
_COLUMN_ALIASES = {"text_case": "test_case", "lang": "language"}  # the 2022 test file has the first
# The 23-label corpus's names. Beside a column with the usual name, they are just other columns.
_STAND_INS = {"post": "text", "labels": FINEGRAINED}
_FORMULA = re.compile(r"'*[=+\-@]")


@dataclass(frozen=True)
class Record:
    line: int
    cells: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: Sequence[str]
    records: Sequence[Record]

    def require(self, column: str, advice: str = "") -> None:
        if column not in self.columns:
            names = [column, *(name for name, usual in _STAND_INS.items() if usual == column)]
            raise ExistError(
                f"{self.path} has no {' column and no '.join(map(repr, names))} column; its "
                f"columns are {listed(self.columns)}. "
                f"Add or rename the column in the header line.{advice}"
            )

    def ids(self) -> list[str]:
        """The rows' distinct ids, or the row numbers where the table has no `id` column."""
        if "id" not in self.columns:
            return [str(number) for number in range(1, len(self.records) + 1)]
        lines: dict[str, int] = {}
        for record in self.records:
            id_ = record.cells["id"].strip()
            if id_.startswith("'") and _FORMULA.match(id_):
                id_ = id_[1:]  # undoes `as_spreadsheet_text`
            if not id_ or not id_.isprintable():
                raise ExistError(
                    f"{self.path}, line {record.line}: expected an id of printable characters, "
                    f"found {listed([id_])}. Give every row one."
                )
            if id_ in lines:
                raise ExistError(
                    f"{self.path}, line {record.line}: duplicate id {listed([id_])}, first used "
                    f"on line {lines[id_]}. Give every row its own id."
                )
            lines[id_] = record.line
        return list(lines)


def as_spreadsheet_text(cell: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def read_table(path: Path, known: Collection[str]) -> Table:
    """Read a table whose header is the line that names most of the `known` columns."""
    table = _READERS.get(path.suffix.lower(), _read_delimited)(path, known)
    if not table.records:
        raise ExistError(f"{path} is empty: expected a header line and at least one row.")
    return table


def read_headerless(path: Path, columns: Sequence[str]) -> Table:
    """Read a tab-separated file whose columns its format fixes."""
    return _table(path, columns, _rows(path, read_text(path), "\t"))


def _columns(header: Iterable[str]) -> list[str]:
    names = [re.sub(r"^task[ _-](?=\d$)", "task", n.strip().strip('"').lower()) for n in header]
    stand_ins = {name: usual for name, usual in _STAND_INS.items() if usual not in names}
    return [(_COLUMN_ALIASES | stand_ins).get(name, name) for name in names]


def _read_delimited(path: Path, known: Collection[str]) -> Table:
    text = read_text(path)
    if "\0" in text[:1000]:
        raise ExistError(f"{path} is not a text table. Save it as CSV or TSV in UTF-8.")
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    lines = list(islice(io.StringIO(text, newline=""), MAX_TITLE_LINES + 1))
    usual = "," if path.suffix.lower() == ".csv" else "\t"
    headers = [
        (number, delimiter, _columns(names))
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
    return _table(path, columns, _rows(path, text, delimiter, skip=number + 1))


def _rows(path: Path, text: str, delimiter: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text, newline=""), skip, None)
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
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


def _table(path: Path, columns: Sequence[str], rows: Iterable[tuple[int, list[str]]]) -> Table:
    named = max(index for index, name in enumerate(columns) if name) + 1
    records = []
    for line, cells in rows:
        if not "".join(cells).strip():
            continue
        if len(cells) < named or "".join(cells[len(columns) :]).strip():
            raise ExistError(
                f"{path}, line {line}: expected {named} cells ({listed(columns[:named])}), found "
                f"{len(cells)}. Put quotes round a text that holds the separator or a line break."
            )
        records.append(Record(line, dict(zip(columns[:named], cells, strict=False))))
    return Table(path, columns[:named], records)


def _read_json_lines(path: Path, known: Collection[str]) -> Table:
    objects = []
    for line, text in enumerate(io.StringIO(read_text(path), newline=""), start=1):
        if not text.strip():
            continue
        try:
            objects.append((line, {**json.loads(text)}))
        except (ValueError, TypeError, RecursionError) as error:
            raise ExistError(
                f"{path}, line {line}: expected one JSON object a line, found {listed([text])}."
            ) from error
    return _from_objects(path, objects, known)


def _read_parquet(path: Path, known: Collection[str]) -> Table:
    import pyarrow.parquet

    with accessing(path, "read"), path.open("rb") as file:
        try:
            objects = pyarrow.parquet.read_table(file).to_pylist()
        except pyarrow.ArrowException as error:
            raise ExistError(f"{path} is not a Parquet file: {first_line(error)}") from error
    return _from_objects(path, list(enumerate(objects, start=1)), known)


def _from_objects(
    path: Path, objects: Sequence[tuple[int, Mapping[str, object]]], known: Collection[str]
) -> Table:
    keys = list(dict.fromkeys(key for _, values in objects for key in values))
    column_of = dict(zip(keys, _columns(keys), strict=True))
    columns = list(dict.fromkeys(column_of.values()))
    records = []
    for line, values in objects:
        named = {column_of[key]: value for key, value in values.items()}
        if isinstance(labels := named.get(FINEGRAINED), list):
            named[FINEGRAINED] = ",".join(map(str, labels))
        if "text" in known and "text" in columns and "text" not in named:
            raise ExistError(f"{path}, line {line}: expected a 'text', found {listed(named)}.")
        cells = {name: "" if named.get(name) is None else str(named[name]) for name in known}
        for name, cell in cells.items():
            if isinstance(named.get(name), list | dict) or len(cell) > MAX_CELL_CHARACTERS:
                raise ExistError(
                    f"{path}, line {line}: {name!r} should be one value of at most "
                    f"{MAX_CELL_CHARACTERS:,} characters, found {listed([cell])}."
                )
        records.append(Record(line, cells))
    return Table(path, columns, records)


_READERS: dict[str, Callable[[Path, Collection[str]], Table]] = {
    ".jsonl": _read_json_lines,
    ".parquet": _read_parquet,
}
