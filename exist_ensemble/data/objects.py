"""Files in which each row names its own values: JSON Lines and Parquet."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from exist_ensemble.data.records import MAX_CELL_CHARACTERS, OnDisk, Record, Table, column_names
from exist_ensemble.errors import ExistError, accessing, first_line, listed
from exist_ensemble.files import read_lines
from exist_ensemble.tasks import FINEGRAINED

Objects = Iterator[tuple[int, Mapping[str, object]]]
"""Each row after its line number."""


def open_json_lines(path: Path, known: Collection[str]) -> Table:
    def objects() -> Objects:
        for line, text in enumerate(read_lines(path), start=1):
            if not text.strip():
                continue
            try:
                yield line, {**json.loads(text)}
            except (ValueError, TypeError, RecursionError) as error:
                raise ExistError(
                    f"{path}, line {line}: expected one JSON object a line, found {listed([text])}."
                ) from error

    return table_of(path, objects, known)


def open_parquet(path: Path, known: Collection[str]) -> Table:
    import pyarrow.parquet

    def objects() -> Objects:
        with accessing(path, "read"), path.open("rb") as file:
            try:
                parquet = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
                batches = parquet.iter_batches(1024, use_threads=False)
                yield from enumerate((row for b in batches for row in b.to_pylist()), start=1)
            except pyarrow.ArrowException as error:
                raise ExistError(f"{path} is not a Parquet file: {first_line(error)}") from error

    return table_of(path, objects, known)


def table_of(path: Path, objects: Callable[[], Objects], known: Collection[str]) -> Table:
    keys = list(dict.fromkeys(key for _, values in objects() for key in values))
    column_of = dict(zip(keys, column_names(keys), strict=True))
    columns = list(dict.fromkeys(column_of.values()))

    def records() -> Iterator[Record]:
        for line, values in objects():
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
            yield Record(line, cells)

    return Table(path, columns, OnDisk(records))
