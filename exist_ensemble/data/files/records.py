"""A table, whatever file it came from: its columns, and records that know their line numbers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from exist_ensemble.data.files.cells import Cells, without_guard
from exist_ensemble.data.files.layout import Layout
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.tasks import FINEGRAINED


class RowError(ExistError):
    """A fault of one row, which need not stop the others."""


@dataclass(frozen=True)
class Record:
    path: Path
    line: int
    cells: Cells
    given: Mapping[str, object] = field(default_factory=dict)
    """The same values as the file has them, under its own headers."""
    fault: str = ""
    """Why it cannot be used. Only a table that keeps going has such records."""
    passed_over: int = 0
    """How many rows before it are left out, but count for its number."""

    @property
    def origin(self) -> str:
        return f"{self.path}, line {self.line}"

    def with_cells(self, changes: Mapping[str, object]) -> "Record":
        return replace(self, cells=Cells({**self.cells.raw, **changes}))

    def rejected(self, fault: str, keep_going: bool) -> "Record":
        if not keep_going:
            raise RowError(f"{self.origin}: {fault}")
        return replace(self, fault=self.fault or fault)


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
    headers: Mapping[str, str] = field(default_factory=dict)
    """The file's own headers, and the column that each is."""
    is_all_text: bool = False
    """Whether its format, like CSV, writes a number just as it does a text."""
    keep_going: bool = False
    medium: str = ""
    """Tweets, memes or videos, where such a file shows which."""
    layout: Layout = field(default_factory=Layout)

    def require(self, column: str, advice: str = "") -> None:
        if column not in self.columns:
            names = [column, *{"text": ["post"], FINEGRAINED: ["labels"]}.get(column, ())]
            raise ExistError(
                f"{self.path} has no {' column and no '.join(map(repr, names))} column; its "
                f"columns are {listed(self.columns)}. "
                f"Add or rename it in the header line, or use --column {column}=NAME.{advice}"
            )

    def only(self, is_wanted: Callable[[Record], bool]) -> "Table":
        """The rows that stay keep their numbers."""

        def records() -> Iterator[Record]:
            gap = 0
            for record in self.records:
                if is_wanted(record):
                    yield replace(record, passed_over=record.passed_over + gap) if gap else record
                    gap = 0
                else:
                    gap += record.passed_over + 1

        return replace(self, records=OnDisk(records))

    def ids(self) -> list[str]:
        self.count_rows()
        return [id_ for id_, _ in self.identified()]

    def identified(self) -> Iterator[tuple[str, Record]]:
        """Each record after its id, or after its row number where the table has no `id` column.

        Repeated ids are found only once the rows have been counted.
        """
        repeated = self._census[1] if "_census" in vars(self) else ()
        number, has_ids, first = 0, "id" in self.columns, dict[str, tuple[Path, int]]()
        for record in self.records:
            number += record.passed_over + 1
            id_ = without_guard(record.cells["id"].strip()) if has_ids else str(number)
            if not (id_ and id_.isprintable()):
                fault = f"expected an id of printable characters, found {listed([id_])}."
                record = record.rejected(f"{fault} Give every row one.", self.keep_going)
            elif id_ in first:
                path, line = first[id_]
                elsewhere = f" of {path}" * (path != record.path)
                fault = f"duplicate id {listed([id_])}, first used on line {line}{elsewhere}."
                advice = "Give every row its own id, or number the rows with --column id=."
                record = record.rejected(f"{fault} {advice}", self.keep_going)
            elif hash(id_) in repeated and not record.fault:
                first[id_] = record.path, record.line
            yield id_, record

    def count_rows(self) -> int:
        """Read every row and refuse a repeated id, in eight bytes of memory a row."""
        rows, repeated = self._census
        for _ in self.identified() if repeated and not self.keep_going else ():
            pass
        return rows

    @cached_property
    def _census(self) -> tuple[int, set[int]]:
        """The number of rows, and the hashes that several ids have."""
        every = np.fromiter((hash(id_) for id_, _ in self.identified()), np.int64)
        every.sort()
        return len(every), {*every[1:][every[1:] == every[:-1]].tolist()}
