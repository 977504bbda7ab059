"""Rows of cells under a header line, as a delimited file and a sheet both have."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.rows import RawRow, RawTable
from exist_ensemble.errors import ExistError, listed

MAX_TITLE_LINES = 20

Lines = Iterator[tuple[int, list[Any], str]]
"""Each row's line number, its cells, and any fault."""


def positions(width: int) -> list[str]:
    """The header of a file that has none. A lone column is the text."""
    return [str(place) for place in range(1, width + 1)] if width > 1 else ["text"]


def table_under(
    path: Path,
    header: Sequence[str],
    lines: Callable[[], Lines],
    known: Collection[str],
    reading: ReadOptions,
    is_all_text: bool,
) -> RawTable:
    keys = _distinct(header)
    named = reading.by_name(keys)
    if named == reading:  # a position may well choose between two headers that are the same
        reading.distinct_names(path, header, known)
    if not reading.header and not {*named.names(keys)} & {*known}:
        raise ExistError(
            f"{path} has {len(keys)} columns and no header. Say which is which by their "
            "positions, as in --column text=2 --column id=1."
        )
    # A spreadsheet leaves empty columns on the right.
    last = max((n for n, name in enumerate(header) if name.strip()), default=0)
    keys = keys[: last + 1]
    return RawTable(path, lambda: rows_under(keys, lines(), len(header)), keys, is_all_text)


def rows_under(keys: Sequence[str], lines: Lines, width: int) -> Iterator[RawRow]:
    """An empty row is left out. In a lone column it may be an empty text, so it has a number."""
    gap = 0
    for line, cells, fault in lines:
        if not (fault or any(map(str.strip, map(as_cell, cells)))):
            gap += len(keys) == 1
            if not (len(keys) == 1 and cells == [""]):  # as pandas writes an empty text
                continue
            gap -= 1
        if not fault and (len(cells) < len(keys) or "".join(map(as_cell, cells[width:])).strip()):
            fault = (
                f"expected {len(keys)} cells ({listed(keys)}), found {len(cells)}. Put quotes "
                "round a text that holds the separator or a line break."
            )
        yield RawRow(line, dict(zip(keys, cells, strict=False)), fault, gap)
        gap = 0


def _distinct(header: Sequence[str]) -> list[str]:
    """A column with no name, or with an earlier one's, is told apart by its place."""
    keys: dict[str, None] = {}
    for place, name in enumerate(map(str.strip, header), start=1):
        while not name or name in keys:
            name = f"{name}_{place}"
        keys[name] = None
    return [*keys]
