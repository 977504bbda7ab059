"""Read the input's files side by side, with the ids and columns that one process gives them.

A file is read twice: once to check it and plan its shards, and once for their posts.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, tee
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128, xxh3_128_digest

from exist_ensemble.answers.kept import Survey
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import Record, RowError, Table
from exist_ensemble.data.files.rows import POST_COLUMNS
from exist_ensemble.data.files.table import as_one, chosen, open_shard
from exist_ensemble.data.posts import Post, content_hash, stream_posts
from exist_ensemble.data.storage import StoredFile
from exist_ensemble.engines.output import OutputFolder
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.inference.loop import CHUNK_ROWS

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like `map`, on the workers."""

FirstUse = tuple[Path, int]
"""The file and the line."""

# Among a billion ids, two share a hash of this length once in a hundred billion jobs.
_ID_AND_LINE = np.dtype([("id", "S12"), ("line", "u4")])


@dataclass(frozen=True)
class Chunk:
    """The rows of one shard."""

    rows: int
    content: str
    """A hash of their posts."""
    rows_before: int = 0
    """What to add to their numbers, where those are the ids."""
    repeats: Mapping[int, FirstUse] = field(default_factory=dict)
    """By its place in the chunk, each row whose id is taken."""

    @property
    def digest(self) -> str:
        return content_hash(self.content, self.rows_before, repr(self.repeats))


@dataclass(frozen=True)
class PlannedFile:
    file: StoredFile
    chunks: Sequence[Chunk]


@dataclass(frozen=True)
class Plan:
    files: Sequence[PlannedFile]
    outline: Table
    """With few of its rows."""
    survey: Survey


@dataclass
class _Checked:
    outline: Table
    chunks: list[Chunk] = field(default_factory=list)
    survey: Survey = field(default_factory=Survey)
    numbered_rows: int = 0
    ids: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, _ID_AND_LINE))
    """For each row, if the file has ids. A faulty row's is empty."""


@dataclass(frozen=True)
class Reader:
    """Its methods run on the workers, a file at a time."""

    reading: ReadOptions
    keep_columns: bool
    out: OutputFolder

    def check(self, file: StoredFile) -> _Checked:
        """Reads every row, so that a fault is found before any is predicted."""
        with self.out.attempting(f"checking {file.path}"):
            whole = open_shard(file, POST_COLUMNS, self.reading)
            if "text" not in whole.columns:  # it is empty, or will be refused
                return _Checked(replace(whole, records=[*islice(whole.records, 1)]))
            return self._checked(whole)

    def chunks(self, planned: PlannedFile) -> Iterator[list[Post]]:
        with self.out.attempting(f"reading {planned.file.path}"):
            whole = open_shard(planned.file, POST_COLUMNS, self.reading)
            found = (posts for posts, _ in self._in_chunks(whole))
            for chunk in planned.chunks:
                if _content(posts := next(found, [])) != chunk.content:
                    raise ExistError(
                        f"{planned.file.path} changed while it was read.",
                        "Repeat the command when it is whole.",
                    )
                if before := chunk.rows_before:
                    posts = [replace(post, id=str(int(post.id) + before)) for post in posts]
                for place, first in chunk.repeats.items():
                    post = posts[place]
                    fault = f"{post.origin}: {_duplicate_id(post.id, planned.file.path, first)}"
                    if not self.reading.keep_going:
                        raise RowError(fault)
                    posts[place] = replace(post, fault=fault)
                yield posts

    def _checked(self, whole: Table) -> _Checked:
        checked, has_ids, ids = _Checked(whole), "id" in whole.columns, []
        examples: list[Record] = []  # the first row, and the first that is chosen

        def counted() -> Iterator[Record]:
            for record in whole.records:
                checked.numbered_rows += 0 if has_ids else record.passed_over + 1
                examples.extend([] if examples else [record])
                yield record

        for posts, records in self._in_chunks(replace(whole, records=counted())):
            examples.extend([] if checked.chunks else records[:1])
            checked.chunks.append(Chunk(len(posts), _content(posts)))
            for post in posts if self.keep_columns else ():
                checked.survey.add(post)
            if has_ids:
                pairs = zip(map(_hashed, posts), (record.line for record in records), strict=True)
                ids.append(np.fromiter(pairs, _ID_AND_LINE))
        checked.ids = np.concatenate([checked.ids, *ids])
        checked.outline = replace(whole, records=examples[-1:])
        return checked

    def _in_chunks(self, whole: Table) -> Iterator[tuple[list[Post], list[Record]]]:
        table = chosen(whole, self.reading) if self.reading.where else whole
        records, again = tee(table.records)
        stream = stream_posts(replace(table, records=again))
        while posts := [*islice(stream, CHUNK_ROWS)]:
            posts = posts if self.keep_columns else [replace(post, given={}) for post in posts]
            yield posts, [*islice(records, len(posts))]


def plan(name: Path, files: Sequence[StoredFile], reader: Reader, mapped: Map) -> Plan:
    every: list[_Checked] = [*mapped(reader.check, files)]
    outline = as_one(name, [each.outline for each in every], POST_COLUMNS, reader.reading)
    outline.require("text")
    planned, survey, rows_before = [], Survey(), 0
    for file, checked, repeats in zip(files, every, _repeats(every), strict=True):
        chunks = [
            replace(chunk, rows_before=rows_before, repeats=own)
            for chunk, own in zip(checked.chunks, repeats, strict=True)
        ]
        planned.append(PlannedFile(file, chunks))
        if any(repeats) and not reader.reading.keep_going:
            deque(reader.chunks(planned[-1]), maxlen=0)  # which refuses, and can name the id
        rows_before += checked.numbered_rows
        survey.merge(checked.survey)
    return Plan(planned, outline, survey)


def _repeats(every: Sequence[_Checked]) -> Iterator[list[dict[int, FirstUse]]]:
    """For each file and each of its chunks."""
    ids = np.concatenate([checked.ids["id"] for checked in every])
    ids.sort()
    twice = np.setdiff1d(ids[1:][ids[1:] == ids[:-1]], [b""])
    del ids
    first = dict[bytes, FirstUse]()
    for checked in every:
        repeats, own = [dict[int, FirstUse]() for _ in checked.chunks], checked.ids["id"]
        is_twice = twice.take(twice.searchsorted(own), mode="clip") == own if len(twice) else []
        for row in np.flatnonzero(is_twice).tolist():
            id_, line = checked.ids[row].item()
            if id_ in first:
                repeats[row // CHUNK_ROWS][row % CHUNK_ROWS] = first[id_]
            first.setdefault(id_, (checked.outline.path, line))
        yield repeats


def _duplicate_id(id_: str, here: Path, first: FirstUse) -> str:
    elsewhere = f" of {first[0]}" * (first[0] != here)
    fault = f"duplicate id {listed([id_])}, first used on line {first[1]}{elsewhere}."
    return f"{fault} Give every row its own id, or number the rows with --column id=."


def _hashed(post: Post) -> bytes:
    """Python's own hash differs from one process to the next."""
    return b"" if post.fault else xxh3_128_digest(post.id.encode())[:12]


def _content(posts: Sequence[Post]) -> str:
    """Wherever they lie, unless a fault names the place."""
    values = [(p.id, p.has_id, p.text, p.language, p.fault, [*p.given.items()]) for p in posts]
    return xxh3_128(repr(values).encode()).hexdigest()
