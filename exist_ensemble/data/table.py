"""A file to a table, by the reader that its suffix calls for."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from exist_ensemble.data.delimited import open_delimited
from exist_ensemble.data.objects import open_json_lines, open_parquet
from exist_ensemble.data.records import Table
from exist_ensemble.errors import ExistError

_READERS: dict[str, Callable[[Path, Collection[str]], Table]] = {
    ".jsonl": open_json_lines,
    ".parquet": open_parquet,
}


def open_table(path: Path, known: Collection[str]) -> Table:
    """A table whose rows stay on disk. Its header is the line with most of the `known` columns."""
    table = _READERS.get(path.suffix.lower(), open_delimited)(path, known)
    if not any(table.records):
        raise ExistError(f"{path} is empty: expected a header line and at least one row.")
    return table


def read_table(path: Path, known: Collection[str]) -> Table:
    table = open_table(path, known)
    return replace(table, records=list(table.records))
