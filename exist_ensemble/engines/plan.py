"""Read the input's files side by side, with the ids and columns that one process gives them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from exist_ensemble.data.files.cells import Cells
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import OnDisk, Record, Table
from exist_ensemble.data.files.rows import POST_COLUMNS
from exist_ensemble.data.files.table import as_one, chosen, open_shard
from exist_ensemble.data.posts import Post, in_languages, stream_posts
from exist_ensemble.data.storage import StoredFile, checksum
from exist_ensemble.errors import ExistError
from exist_ensemble.submission.kept import KeptColumn, Kind, kinds_in, with_kinds

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like `map`, on the workers."""

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class PlannedFile:
    """All that a worker needs to know about the files before this one."""

    file: StoredFile
    checksum: str
    rows: int
    rows_before: int = 0
    """What to add to its rows' numbers, where those are the ids."""
    first_uses: Sequence[Record] = ()
    """The rows of earlier files whose ids it repeats."""
    repeats_own_ids: bool = False


@dataclass(frozen=True)
class _Survey:
    planned: PlannedFile
    outline: Table
    """With its first row alone."""
    numbered_rows: int = 0
    ids: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))


@dataclass(frozen=True)
class Reader:
    """Its methods run on the workers, a file at a time."""

    reading: ReadOptions
    languages: Sequence[str]
    keep_columns: bool

    def survey(self, file: StoredFile) -> _Survey:
        """Reads every row, so that a fault is found before any is predicted."""
        planned = PlannedFile(file, checksum(file), 0)
        whole, table = self._opened(file)
        first = [*islice(table.records, 1)] or [*islice(whole.records, 1)]
        if "text" not in table.columns:  # it is empty, or will be refused
            return _Survey(planned, replace(whole, records=first))
        rows, last, has_ids, hashes = 0, "0", "id" in table.columns, bytearray()
        for post in stream_posts(table):
            rows, last = rows + 1, post.id
            if has_ids and not post.fault:
                hashes += np.uint64(_hashed(post.id)).tobytes()
        ids = np.unique(every := np.frombuffer(hashes, np.uint64))
        if len(ids) < len(every) and not table.keep_going:
            table.count_rows()
        if has_ids or not self.reading.where:
            numbered = 0 if has_ids else int(last)
        else:
            numbered = sum(record.passed_over + 1 for record in whole.records)
        planned = replace(planned, rows=rows, repeats_own_ids=len(ids) < len(every))
        return _Survey(planned, replace(whole, records=first), numbered, ids)

    def first_uses(self, asked: tuple[StoredFile, Hashes]) -> dict[str, Record]:
        """The file's first row with each id that has one of these hashes."""
        wanted, found = {*asked[1].tolist()}, dict[str, Record]()
        for id_, record in self._opened(asked[0])[1].identified():
            if not record.fault and id_ not in found and _hashed(id_) in wanted:
                found[id_] = Record(record.path, record.line, Cells({"id": record.cells["id"]}))
        return found

    def kinds(self, file: StoredFile, is_all_text: bool) -> dict[str, set[Kind]]:
        return kinds_in(replace(self._opened(file)[1], is_all_text=is_all_text))

    def posts(self, planned: PlannedFile) -> Iterator[Post]:
        _check_unchanged(planned)
        own = self._opened(planned.file)[1]
        records = OnDisk(lambda: (r for each in (planned.first_uses, own.records) for r in each))
        table = replace(own, records=records)
        if planned.first_uses or planned.repeats_own_ids:
            table.count_rows()  # which has the repeats marked
        for post in islice(stream_posts(table), len(planned.first_uses), None):
            id_ = str(int(post.id) + planned.rows_before) if planned.rows_before else post.id
            yield replace(post, id=id_, given=post.given if self.keep_columns else {})
        _check_unchanged(planned)

    def _opened(self, file: StoredFile) -> tuple[Table, Table]:
        """With all its rows, and with those to answer."""
        whole = open_shard(file, POST_COLUMNS, self.reading)
        table = chosen(whole, self.reading) if self.reading.where else whole
        return whole, in_languages(table, self.languages)


def plan(
    name: Path, files: Sequence[StoredFile], reader: Reader, tasks: Collection[str], mapped: Map
) -> tuple[list[PlannedFile], list[KeptColumn]]:
    """The files that have rows to answer, and the columns to keep."""
    surveys: list[_Survey] = [*mapped(reader.survey, files)]
    table = as_one(name, [each.outline for each in surveys], POST_COLUMNS, reader.reading)
    table.require("text")
    repeated, planned, rows_before = _repeated_ids(surveys, reader, mapped), [], 0
    for index, survey in enumerate(surveys):
        if survey.planned.rows:
            uses = repeated.get(index, ())
            planned.append(replace(survey.planned, rows_before=rows_before, first_uses=uses))
        rows_before += survey.numbered_rows
    if not reader.keep_columns:
        return planned, []
    kinds = defaultdict[str, set[Kind]](set)
    read = partial(reader.kinds, is_all_text=table.is_all_text)
    for found in mapped(read, [each.file for each in planned]):
        for header, own in found.items():
            kinds[header] |= own
    return planned, with_kinds(table, tasks, kinds)


def _repeated_ids(surveys: list[_Survey], reader: Reader, mapped: Map) -> dict[int, list[Record]]:
    """By a file's index, the rows of earlier files whose ids it repeats."""
    every = np.concatenate([survey.ids for survey in surveys])
    every.sort()
    if not len(twice := np.unique(every[1:][every[1:] == every[:-1]])):
        return {}
    asked = {
        index: (survey.planned.file, own)
        for index, survey in enumerate(surveys)
        if len(
            own := survey.ids[twice.take(twice.searchsorted(survey.ids), mode="clip") == survey.ids]
        )
    }
    first, repeated = dict[str, Record](), {}
    for index, uses in zip(asked, mapped(reader.first_uses, [*asked.values()]), strict=True):
        repeated[index] = [first[id_] for id_ in uses if id_ in first]
        if not reader.reading.keep_going:  # refused in the words of one process
            Table(Path(), ["id"], [*repeated[index], *uses.values()]).count_rows()
        first |= {id_: record for id_, record in uses.items() if id_ not in first}
    return repeated


def _hashed(id_: str) -> int:
    """Python's own hash differs from one process to the next."""
    return xxh3_64_intdigest(id_.encode())


def _check_unchanged(planned: PlannedFile) -> None:
    if checksum(planned.file) != planned.checksum:
        raise ExistError(
            f"{planned.file.path} changed while it was read. Repeat the command when it is whole."
        )
