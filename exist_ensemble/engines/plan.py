"""Read the input's files side by side, with the ids and columns that one process gives them.

A file is read twice: once to check it and plan its shards, and once for their posts.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, tee
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128, xxh3_128_digest

from exist_ensemble.answers.kept import Survey
from exist_ensemble.data.files.cells import without_guard
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import Record, Table, duplicate_id
from exist_ensemble.data.files.rows import POST_COLUMNS
from exist_ensemble.data.files.storage import StoredFile
from exist_ensemble.data.files.table import as_one, chosen, open_shard
from exist_ensemble.data.posts import Post, content_hash, stream_posts
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.loop import CHUNK_ROWS

FirstUse = tuple[Path, int]
"""The file and the line."""

# Among a billion ids, two share a hash of this length once in a hundred billion jobs.
_ID_AND_LINE = np.dtype([("id", "S12"), ("line", "u4")])


@dataclass(frozen=True)
class Chunk:
    """The rows of one shard."""

    rows: int
    content: str
    """A hash of them."""
    repeats: Mapping[int, FirstUse] = field(default_factory=dict)
    """By its place in the chunk, each row whose id is taken."""


@dataclass(frozen=True)
class PlannedFile:
    file: StoredFile
    chunks: Sequence[Chunk]
    rows_before: int | None
    """What to add to its rows' numbers, where those are the ids."""

    def digest(self, chunk: Chunk) -> str:
        return content_hash(chunk.content, self.rows_before, repr(chunk.repeats))


@dataclass(frozen=True)
class Plan:
    files: Sequence[PlannedFile]
    outline: Table
    """With few of its rows."""
    survey: Survey


@dataclass
class Checked:
    file: StoredFile
    outline: Table
    rows: int = 0
    """With those that are not chosen."""
    chunks: list[Chunk] = field(default_factory=list)
    survey: Survey = field(default_factory=Survey)
    ids: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, _ID_AND_LINE))
    """For each chosen row, if the file has ids. A faulty row's is empty."""
    lacks_an_id: bool = False


@dataclass(frozen=True)
class Reader:
    """Its methods run on the workers, a file at a time."""

    reading: ReadOptions
    keep_columns: bool

    def check(self, file: StoredFile) -> Checked:
        """Reads every row, so that a fault is found before any is predicted."""
        whole = open_shard(file, POST_COLUMNS, self.reading)
        checked, ids = Checked(file, replace(whole, records=[])), []

        def counted() -> Iterator[Record]:
            for record in whole.records:
                if not checked.rows:
                    checked.outline = replace(whole, records=[record])
                checked.rows += record.passed_over + 1
                yield record

        table = replace(whole, records=counted())
        for posts, records, content in self._chunks(table, whole.may_be_numbered):
            if not checked.chunks:
                checked.outline = replace(whole, records=records[:1])
            checked.chunks.append(Chunk(len(posts), content))
            for post in posts if self.keep_columns else ():
                checked.survey.add(post)
            if "id" in whole.columns:
                pairs = zip(posts, records, strict=True)
                ids.append(own := np.array([_id_and_line(*pair) for pair in pairs], _ID_AND_LINE))
                checked.lacks_an_id |= sum(own["id"] == b"") > sum(bool(p.fault) for p in posts)
        checked.ids = np.concatenate([checked.ids, *ids])
        return checked

    def posts(self, planned: PlannedFile) -> Iterator[list[Post]]:
        """For each chunk."""
        whole, before = open_shard(planned.file, POST_COLUMNS, self.reading), planned.rows_before
        found = self._chunks(whole, before is not None)
        for chunk in planned.chunks:
            posts, records, content = next(found, ([], [], ""))
            if content != chunk.content:
                raise ExistError(
                    f"{whole.path} changed while it was read.",
                    "Repeat the command when it is whole.",
                )
            for place, first in chunk.repeats.items():
                error = duplicate_id((post := posts[place]).id, whole.path, first)
                fault = records[place].rejected(error, self.reading.keep_going).fault
                posts[place] = replace(post, fault=f"{post.origin}: {fault}")
            yield [replace(p, id=str(int(p.id) + before)) for p in posts] if before else posts

    def _chunks(
        self, whole: Table, is_numbered: bool
    ) -> Iterator[tuple[list[Post], list[Record], str]]:
        """Each with its hash, which is the same whether or not the rows are numbered."""
        table = chosen(whole, self.reading) if self.reading.where else whole
        (ahead, behind), number = tee(table.records), 0
        stream = stream_posts(replace(table.numbered() if is_numbered else table, records=ahead))
        while posts := [*islice(stream, CHUNK_ROWS)]:
            posts = posts if self.keep_columns else [replace(post, given={}) for post in posts]
            records, digest = [*islice(behind, len(posts))], xxh3_128()
            for post, record in zip(posts, records, strict=True):
                number += record.passed_over + 1
                place = self.reading.keep_going and (record.origin, record.fault)
                own = number, record.cells["id"], post.text, post.language, post.given, place
                digest.update(repr(own).encode())
            yield posts, records, digest.hexdigest()


def plan(name: Path, reader: Reader, every: Sequence[Checked]) -> Plan:
    outline = as_one(name, [each.outline for each in every], POST_COLUMNS, reader.reading)
    outline.require("text")
    twice = _used_twice(every)
    if outline.may_be_numbered and (len(twice) or any(each.lacks_an_id for each in every)):
        outline = outline.numbered()
    has_ids, first = "id" in outline.columns, dict[bytes, FirstUse]()
    planned, survey, rows_before = [], Survey(), 0
    for checked in every:
        chunks = _with_repeats(checked, twice, first) if has_ids and len(twice) else checked.chunks
        planned.append(PlannedFile(checked.file, chunks, None if has_ids else rows_before))
        if any(chunk.repeats for chunk in chunks) and not reader.reading.keep_going:
            deque(reader.posts(planned[-1]), maxlen=0)  # which refuses, and can name the id
        rows_before += checked.rows
        survey.merge(checked.survey)
    return Plan(planned, outline, survey)


def _id_and_line(post: Post, record: Record) -> tuple[bytes, int]:
    """Python's own hash differs from one process to the next."""
    id_ = without_guard(record.cells["id"].strip())
    is_usable = id_ and id_.isprintable() and not post.fault
    return xxh3_128_digest(id_.encode())[:12] if is_usable else b"", record.line


def _used_twice(every: Sequence[Checked]) -> NDArray[np.bytes_]:
    """In order."""
    ids = np.concatenate([checked.ids["id"] for checked in every])
    ids.sort()
    return np.setdiff1d(ids[1:][ids[1:] == ids[:-1]], [b""])


def _with_repeats(
    checked: Checked, twice: NDArray[np.bytes_], first: dict[bytes, FirstUse]
) -> list[Chunk]:
    """It adds to `first`."""
    repeats, own = [dict[int, FirstUse]() for _ in checked.chunks], checked.ids["id"]
    for row in np.flatnonzero(twice.take(twice.searchsorted(own), mode="clip") == own).tolist():
        id_, line = checked.ids[row].item()
        if id_ in first:
            repeats[row // CHUNK_ROWS][row % CHUNK_ROWS] = first[id_]
        first.setdefault(id_, (checked.file.path, line))
    return [replace(c, repeats=found) for c, found in zip(checked.chunks, repeats, strict=True)]
