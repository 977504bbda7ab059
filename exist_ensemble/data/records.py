"""A table, whatever file it came from: its columns, and records that know their line numbers."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from exist_ensemble.errors import ExistError, listed
from exist_ensemble.tasks import FINEGRAINED

MAX_CELL_CHARACTERS = 1_000_000

_FORMULA = re.compile(r"'*\s*[=+\-@]")


@dataclass(frozen=True)
class Record:
    line: int
    cells: Mapping[str, str]
    given: Mapping[str, object] = field(default_factory=dict)
    """The same values as the file has them, under its own headers."""


@dataclass(frozen=True)
class OnDisk:
    """Records that are read afresh for each pass over them."""

    read: Callable[[], Iterator[Record]]

    def __iter__(self) -> Iterator[Record]:
        return self.read()


@dataclass(frozen=True)
class Table:
    path: Path
    columns: Sequence[str]
    records: Iterable[Record]
    edition: int | None = None
    """The year, if the file is in one of the formats that EXIST has had since 2023."""

    def require(self, column: str, advice: str = "") -> None:
        if column not in self.columns:
            names = [column, *{"text": ["post"], FINEGRAINED: ["labels"]}.get(column, ())]
            raise ExistError(
                f"{self.path} has no {' column and no '.join(map(repr, names))} column; its "
                f"columns are {listed(self.columns)}. "
                f"Add or rename it in the header line, or use --column {column}=NAME.{advice}"
            )

    def ids(self) -> list[str]:
        self.count_rows()
        return [id_ for id_, _ in self.identified()]

    def identified(self) -> Iterator[tuple[str, Record]]:
        """Each record after its id, or after its row number where the table has no `id` column."""
        for number, record in enumerate(self.records, start=1):
            id_ = record.cells.get("id", "").strip() if "id" in self.columns else str(number)
            if id_.startswith("'") and _FORMULA.match(id_):
                id_ = id_[1:]  # undoes `as_spreadsheet_text`
            if not id_ or not id_.isprintable():
                raise ExistError(
                    f"{self.path}, line {record.line}: expected an id of printable characters, "
                    f"found {listed([id_])}. Give every row one."
                )
            yield id_, record

    def count_rows(self) -> int:
        """Read every row and refuse a repeated id, in eight bytes of memory a row."""
        hashes = np.fromiter((hash(id_) for id_, _ in self.identified()), np.int64)
        hashes.sort()
        repeated = {*hashes[1:][hashes[1:] == hashes[:-1]].tolist()}
        lines: dict[str, int] = {}
        for id_, record in self.identified() if repeated else ():
            if id_ in lines:
                raise ExistError(
                    f"{self.path}, line {record.line}: duplicate id {listed([id_])}, first used "
                    f"on line {lines[id_]}. Give every row its own id."
                )
            if hash(id_) in repeated:
                lines[id_] = record.line
        return len(hashes)


def as_spreadsheet_text(cell: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def as_cell(value: object) -> str:
    """A value from JSON, a sheet or memory, as a delimited file would hold it."""
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, list | tuple | np.ndarray):
        return ",".join(map(as_cell, value))
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))  # pandas makes floats of a column of ids that has a gap
    return "" if value is None else str(value)


def check_size(path: Path, record: Record) -> Record:
    for name in (name for name, cell in record.cells.items() if len(cell) > MAX_CELL_CHARACTERS):
        raise ExistError(
            f"{path}, line {record.line}: {name!r} should be one value of at most "
            f"{MAX_CELL_CHARACTERS:,} characters, found {len(record.cells[name]):,}."
        )
    return record
