"""Rows that name their own values: JSON Lines, Parquet, and tables in memory."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from exist_ensemble.data.columns import Layout
from exist_ensemble.data.records import OnDisk, Record, Table, as_cell, check_size
from exist_ensemble.errors import ExistError, accessing, first_line, listed
from exist_ensemble.files import read_lines

MAX_JSON_DEPTH = 100

Objects = Iterable[tuple[int, Mapping[str, object]]]
"""Each row after its line number."""

_ONE_VALUE = ("text", "id", "language", "test_case")


def open_json_lines(path: Path, known: Collection[str], layout: Layout) -> Table:
    def objects() -> Objects:
        for line, text in enumerate(read_lines(path), start=1):
            if not text.strip():
                continue
            try:
                yield line, {**parse_json(text, f"{path}, line {line}")}
            except (ValueError, TypeError) as error:
                raise ExistError(
                    f"{path}, line {line}: expected one JSON object a line, found {listed([text])}."
                ) from error

    return table_of(path, objects, known, layout)


def open_parquet(path: Path, known: Collection[str], layout: Layout) -> Table:
    import pyarrow.parquet

    def objects() -> Objects:
        with accessing(path, "read"), path.open("rb") as file:
            try:
                parquet = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
                batches = parquet.iter_batches(1024, use_threads=False)
                yield from enumerate((row for b in batches for row in b.to_pylist()), start=1)
            except pyarrow.ArrowException as error:
                raise ExistError(f"{path} is not a Parquet file: {first_line(error)}") from error

    return table_of(path, objects, known, layout)


def open_in_memory(rows: Any, known: Collection[str], layout: Layout) -> Table:
    """A DataFrame, a `datasets.Dataset`, or a list of dictionaries or of texts."""
    name = Path(f"the {type(rows).__name__}")
    if hasattr(rows, "notna") and hasattr(rows, "columns"):  # pandas, which iterates over headers
        layout.checked(name, [*map(str, rows.columns)], known)
        rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise ExistError(f"Expected a file, a list, a DataFrame or one Dataset; found {name}.")
    objects = [
        {str(key): value for key, value in row.items()}
        if isinstance(row, Mapping)
        else {"text": row}
        for row in rows
    ]
    return table_of(name, lambda: enumerate(objects, start=1), known, layout)


def table_of(
    path: Path, objects: Callable[[], Objects], known: Collection[str], layout: Layout
) -> Table:
    keys = list(dict.fromkeys(key for _, values in objects() for key in values))
    column_of = dict(zip(keys, layout.names(keys), strict=True))
    columns = list(dict.fromkeys(column_of.values()))
    layout.checked(path, keys, ())

    def records() -> Iterator[Record]:
        for line, values in objects():
            named = {column_of[key]: value for key, value in values.items()}
            if len(named) < len(values):  # rows may spell a key differently, but not one row twice
                layout.checked(path, keys, known)
            if "text" in known and "text" in columns and "text" not in named:
                raise ExistError(f"{path}, line {line}: expected a 'text', found {listed(named)}.")
            for name in (n for n in _ONE_VALUE if isinstance(named.get(n), list | dict)):
                raise ExistError(
                    f"{path}, line {line}: {name!r} should be one value, found "
                    f"{listed([str(named[name])])}."
                )
            cells = {name: as_cell(named.get(name)) for name in columns}
            yield check_size(path, Record(line, cells, {key: values.get(key) for key in keys}))

    return Table(path, columns, OnDisk(records))


def parse_json(text: str, origin: str) -> Any:
    """Raises `ValueError` for text that is not JSON."""

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(values := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise ExistError(f"{origin} has the key {listed([key])} twice. Remove one.")
        return values

    too_deep = f"{origin} is nested more than {MAX_JSON_DEPTH} levels deep. Flatten it."
    try:
        level = [value := json.loads(text, object_pairs_hook=distinct)]
    except RecursionError as error:
        raise ExistError(too_deep) from error
    for _ in range(MAX_JSON_DEPTH + 1):
        inner = [
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        ]
        if not inner:
            return value
        level = [each for values in inner for each in values]
    raise ExistError(too_deep)
