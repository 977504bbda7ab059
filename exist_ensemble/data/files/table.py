"""A file, several shards, standard input or rows in memory, to a table."""

import re
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.chats import open_chat
from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions, plain
from exist_ensemble.data.files.delimited import open_delimited
from exist_ensemble.data.files.frames import open_in_memory, open_parquet
from exist_ensemble.data.files.json_files import open_json
from exist_ensemble.data.files.plan import RawTable
from exist_ensemble.data.files.records import OnDisk, Record, Table
from exist_ensemble.data.files.rows import POST_COLUMNS, table_of
from exist_ensemble.data.files.shards import WORKBOOKS, files_of
from exist_ensemble.data.files.sheets import open_workbook
from exist_ensemble.data.labels.annotators import judged_by
from exist_ensemble.data.labels.spellings import with_mapped_labels
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.reading import InputFile, TextLines

Source = str | PathLike[str] | Iterable[Any]
"""The path of a file or folder, a glob, a list, a DataFrame or a `datasets.Dataset`."""

_OPEN_SHARDS = 16  # whose heads are kept, with their files open for the first pass


def open_table(
    source: Source | InputFile, known: Collection[str], reading: ReadOptions = AS_FOUND
) -> Table:
    """A table whose rows stay on disk. `known` has the columns that the caller reads."""
    if isinstance(source, InputFile):
        tables = [open_shard(source, known, reading)]
        return as_one(source.path, tables, known, reading, source.is_arriving)
    if path := path_of(source):
        files: Sequence[InputFile]
        if isinstance(source, str) and re.match(r"[a-z][a-z\d+]+://", source):
            from exist_ensemble.data.files.storage import input_files  # which loads pyarrow

            path, files = input_files(source)
        else:
            files = [*map(InputFile, files_of(path, warn=True))]
        opened = open_shard if len(files) <= _OPEN_SHARDS else _closed_shard
        return as_one(path, [opened(file, known, reading) for file in files], known, reading)
    raw = open_in_memory(source, known, reading)
    return as_one(raw.path, [table_of(raw, known, reading)], known, reading)


def open_shard(file: InputFile, known: Collection[str], reading: ReadOptions) -> Table:
    """With all its rows, and perhaps with none."""
    return table_of(_raw(file, known, reading), known, reading)


def as_one(
    name: Path,
    tables: list[Table],
    known: Collection[str],
    reading: ReadOptions,
    may_grow: bool = False,
) -> Table:
    """Shards, checked against each other and joined, with the rows that `reading` chooses."""
    tables = [table for table in tables if table.columns and (may_grow or any(table.records))]
    if not tables:
        raise ExistError(f"{name} is empty: expected a header line and at least one row.")
    table = tables[0] if len(tables) == 1 else _joined(name, tables, known)
    table = judged_by(table, reading.annotators) if reading.annotators else table
    if tasks := [name for name in known if name in table.columns and name not in POST_COLUMNS]:
        table = with_mapped_labels(table, tasks, reading.label_map)
    if reading.where:
        table = chosen(table, reading)
        if not (may_grow or any(table.records)):
            said = " and ".join(f"{listed(v)} as its {key}" for key, v in reading.where.items())
            raise ExistError(f"No row of {table.path} has {said}. Correct the choice of rows.")
    return table


def read_table(source: Source, known: Collection[str], reading: ReadOptions = AS_FOUND) -> Table:
    table = open_table(source, known, reading)
    return replace(table, records=list(table.records))


def path_of(source: Source) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | PathLike) else None


def _raw(file: InputFile, known: Collection[str], reading: ReadOptions) -> RawTable:
    if file.suffix == ".parquet":
        return open_parquet(file)
    if file.suffix in WORKBOOKS:
        return open_workbook(file, known, reading)
    lines = TextLines(file)
    return open_json(lines, reading) or open_chat(lines) or open_delimited(lines, known, reading)


def _closed_shard(file: InputFile, known: Collection[str], reading: ReadOptions) -> Table:
    """It holds neither its head nor its file between passes."""
    skipped: dict[Path, int] = {}

    def records() -> Iterator[Record]:
        yield from (table := open_shard(file, known, reading)).records
        skipped.update(table.skipped)

    first = open_shard(file, known, reading)
    return replace(first, records=OnDisk(records) if any(first.records) else (), skipped=skipped)


def _joined(path: Path, shards: Sequence[Table], known: Collection[str]) -> Table:
    with_ids = [shard for shard in shards if "id" in shard.columns]
    if len(with_ids) < len(shards) and all(shard.may_be_numbered for shard in with_ids):
        shards = [shard.numbered() for shard in shards]
    for role in ("text", "id"):
        if role in known and any(role in shard.columns for shard in shards):
            for shard in shards:
                shard.require(role, f" The other files of {path} have one.")
    warnings = {each: f"{s.path}: {each}" for s in shards[::-1] for each in s.decided.warnings}
    return replace(
        shards[0],
        path=path,
        columns=[*dict.fromkeys(column for shard in shards for column in shard.columns)],
        records=OnDisk(lambda: (record for shard in shards for record in shard.records)),
        headers={header: name for shard in shards for header, name in shard.headers.items()},
        is_all_text=all(shard.is_all_text for shard in shards),
        decided=replace(shards[0].decided, warnings=tuple(warnings.values())[:10]),
        skipped=ChainMap(*(shard.skipped for shard in shards)),  # type: ignore[arg-type]
    )


def chosen(table: Table, reading: ReadOptions) -> Table:
    wanted = [
        (
            [h for h in table.headers if plain(h) == plain(name.rpartition("[].")[2])],
            {*map(plain, values)},
        )
        for name, values in reading.where.items()
    ]

    def is_wanted(record: Record) -> bool:
        return bool(record.fault) or all(
            plain("".join(as_cell(record.given.get(header)) for header in headers)) in values
            for headers, values in wanted
        )

    return table.only(is_wanted)
