"""A file, or rows in memory, to a table."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from exist_ensemble.data.columns import Layout, plain
from exist_ensemble.data.delimited import open_delimited
from exist_ensemble.data.editions import open_json
from exist_ensemble.data.objects import open_in_memory, open_json_lines, open_parquet
from exist_ensemble.data.records import OnDisk, Record, Table, as_cell
from exist_ensemble.errors import ExistError, listed

Source = str | PathLike[str] | Iterable[Any]
"""A file's path, a list, a DataFrame or a `datasets.Dataset`."""

AS_FOUND = Layout()


def open_table(source: Source, known: Collection[str], layout: Layout = AS_FOUND) -> Table:
    """A table whose rows stay on disk. Its header is the line with most of the `known` columns."""
    if path := path_of(source):
        table = _READERS.get(path.suffix.lower(), open_delimited)(path, known, layout)
    else:
        table = open_in_memory(source, known, layout)
    if not any(table.records):
        raise ExistError(f"{table.path} is empty: expected a header line and at least one row.")
    return _filtered(table, layout) if layout.where else table


def read_table(source: Source, known: Collection[str], layout: Layout = AS_FOUND) -> Table:
    table = open_table(source, known, layout)
    return replace(table, records=list(table.records))


def path_of(source: Source) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | PathLike) else None


def _filtered(table: Table, layout: Layout) -> Table:
    wanted = {plain(name): {*map(plain, values)} for name, values in layout.where.items()}

    def records() -> Iterator[Record]:
        for id_, record in table.identified():  # a row keeps its number in the whole file
            cells = {plain(name): value for name, value in record.given.items()}
            if all(plain(as_cell(cells[name])) in values for name, values in wanted.items()):
                yield replace(record, cells={"id": id_, **record.cells})

    if not any(records()):
        said = " and ".join(
            f"{listed(values)} as its {name}" for name, values in layout.where.items()
        )
        raise ExistError(f"No row of {table.path} has {said}. Correct the choice of rows.")
    return replace(table, columns=[*dict.fromkeys([*table.columns, "id"])], records=OnDisk(records))


def _open_workbook(path: Path, known: Collection[str], layout: Layout) -> Table:
    from exist_ensemble.data.sheets import open_workbook

    return open_workbook(path, known, layout)


_READERS: dict[str, Callable[[Path, Collection[str], Layout], Table]] = {
    ".json": open_json,
    ".jsonl": open_json_lines,
    ".ndjson": open_json_lines,
    ".parquet": open_parquet,
    ".xlsx": _open_workbook,
}
