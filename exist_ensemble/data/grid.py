"""Rows of cells under a header line, as a delimited file and a sheet both have."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from exist_ensemble.data.columns import Layout
from exist_ensemble.data.records import OnDisk, Record, Table
from exist_ensemble.errors import ExistError, listed

MAX_TITLE_LINES = 20

Rows = Iterator[tuple[int, list[str]]]
"""Each row's cells after its line number."""


def table_under(
    path: Path,
    header: Sequence[str],
    rows: Callable[[], Rows],
    known: Collection[str],
    layout: Layout,
) -> Table:
    columns = layout.checked(path, header, known)
    if not {*columns} & {*known}:
        raise ExistError(
            f"{path} should have a header line with columns such as {listed(known)}, but starts "
            f"with {listed(columns)}. Add or rename the columns, or use --column text=NAME."
        )
    return Table(path, _named(columns), OnDisk(lambda: records_of(path, header, columns, rows())))


def records_of(
    path: Path, header: Sequence[str], columns: Sequence[str], rows: Rows
) -> Iterator[Record]:
    named = _named(columns)
    # A column with no name, or with an earlier one's, is told apart by its place.
    names = [name.strip() for name in header]
    keys = [n if n and n not in names[:i] else f"{n}_{i + 1}" for i, n in enumerate(names)]
    keys = keys[: len(named)]
    for line, cells in rows:
        if not "".join(cells).strip():
            continue
        if len(cells) < len(named) or "".join(cells[len(columns) :]).strip():
            raise ExistError(
                f"{path}, line {line}: expected {len(named)} cells ({listed(named)}), found "
                f"{len(cells)}. Put quotes round a text that holds the separator or a line break."
            )
        yield Record(
            line, dict(zip(named, cells, strict=False)), dict(zip(keys, cells, strict=False))
        )


def _named(columns: Sequence[str]) -> Sequence[str]:
    """Without the empty columns that a spreadsheet leaves on the right."""
    return columns[: max(index for index, name in enumerate(columns) if name) + 1]
