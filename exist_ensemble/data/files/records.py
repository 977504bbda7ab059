"""A table, whatever file it came from: its columns, and records that know their line numbers."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from exist_ensemble.data.files.cells import Cells, without_guard
from exist_ensemble.data.files.columns import plain
from exist_ensemble.data.files.layout import Layout
from exist_ensemble.errors import ExistError, Option, listed
from exist_ensemble.tasks import FINEGRAINED

_NUMBER_ROWS = Option("number the rows", "column", "id=")


class RowError(ExistError):
    """A fault of one row, which need not stop the others."""


@dataclass(slots=True)  # a frozen one takes three times as long to make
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

    def rejected(self, fault: str | ExistError, keep_going: bool) -> "Record":
        error = ExistError(fault) if isinstance(fault, str) else fault
        if not keep_going:
            raise RowError(f"{self.origin}: {error.cause}", error.fix, error.option)
        return replace(self, fault=self.fault or error.worded())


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
    decided: Layout = field(default_factory=Layout)
    skipped: Mapping[Path, int] = field(default_factory=dict)
    """For each file, how many entries its latest pass found not to be posts."""
    may_be_numbered: bool = False
    """Whether its id column was only guessed at, and so counts only if it tells the rows apart."""

    @property
    def layout(self) -> Layout:
        return replace(self.decided, skipped=sum(self.skipped.values()))

    def require(self, column: str, advice: str = "") -> None:
        if column not in self.columns:
            names = [column, *{"text": ["post"], FINEGRAINED: ["labels"]}.get(column, ())]
            raise ExistError(
                f"{self.path} has no {' column and no '.join(map(repr, names))} column; its "
                f"columns are {listed(self.columns)}.",
                f"Add or rename it in the header line.{advice}",
                Option("read another in its place", "column", f"{column}=NAME"),
            )

    def numbered(self) -> "Table":
        """With its ids as a column like any other."""
        others = {h: plain(h) for h, name in self.headers.items() if name == "id"}
        headers = {**self.headers, **{h: re.sub("^id$", "other id", n) for h, n in others.items()}}
        return replace(
            self,
            columns=[*dict.fromkeys(headers.values())],
            headers=headers,
            decided=replace(self.decided, id=""),
            may_be_numbered=False,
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
        repeated = vars(self).get("_census", (0, ()))[1]
        number, has_ids, first = 0, "id" in self.columns, dict[str, tuple[Path, int]]()
        for record in self.records:
            number += record.passed_over + 1
            id_ = without_guard(record.cells["id"].strip()) if has_ids else str(number)
            if not (id_ and id_.isprintable()):
                fault = f"expected an id of printable characters, found {listed([id_])}."
                record = record.rejected(
                    ExistError(fault, "Give every row one.", _NUMBER_ROWS), self.keep_going
                )
            elif id_ in first:
                record = record.rejected(
                    duplicate_id(id_, record.path, first[id_]), self.keep_going
                )
            elif hash(id_) in repeated and not record.fault:
                first[id_] = record.path, record.line
            yield id_, record

    def count_rows(self) -> int:
        """Read every row, unless `checked` has, and refuse a repeated id."""
        if "_census" not in vars(self):
            vars(self)["_census"] = vars(replace(self, may_be_numbered=False).checked())["_census"]
        rows, repeated = vars(self)["_census"]
        for _ in self.identified() if repeated and not self.keep_going else ():
            pass
        return int(rows)

    def checked(self, watch: Callable[[Record], object] | None = None) -> "Table":
        """After one pass, in eight bytes of memory a row, which `watch` sees too."""
        hashes, is_lacking = array("q"), False
        for id_, record in (self.numbered() if self.may_be_numbered else self).identified():
            if self.may_be_numbered and not record.fault:
                id_ = without_guard(record.cells["id"].strip())
                is_lacking |= not (id_ and id_.isprintable())
            hashes.append(hash(id_) if not (self.may_be_numbered and record.fault) else len(hashes))
            if watch:
                watch(record)
        (every := np.frombuffer(hashes, np.int64)).sort()
        repeated = {*every[1:][every[1:] == every[:-1]].tolist()}
        table = self.numbered() if self.may_be_numbered and (repeated or is_lacking) else self
        vars(table)["_census"] = len(every), repeated if table is self else set()
        return table


def duplicate_id(id_: str, here: Path, first: tuple[Path, int]) -> ExistError:
    """The fault of a row, for `Record.rejected`."""
    place = f"line {first[1]}" + f" of {first[0]}" * (first[0] != here)
    cause = f"duplicate id {listed([id_])}, first used on {place}."
    return ExistError(cause, "Give every row its own.", _NUMBER_ROWS)
