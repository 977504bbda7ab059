"""Rows of cells under a header line, as a delimited file and a sheet both have."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.layout import ColumnError, Layout
from exist_ensemble.data.files.plan import RawRow, RawTable
from exist_ensemble.data.files.prose import is_prose
from exist_ensemble.errors import ExistError, Option, listed
from exist_ensemble.reading import oversized

HEAD_ROWS, MAX_TITLE_LINES, MAX_COLUMNS = 120, 20, 100_000

Line = tuple[int, list[Any], ExistError | None]
"""A row's line number, its cells, and any fault."""


class Header(NamedTuple):
    line: int = 0
    """Zero where the file has none."""
    cells: Sequence[str] = ()
    score: int = 0
    """Above zero where it is unlike the rows below it."""
    roles: Collection[str] = ()
    """The known columns that it names."""
    has_rows_above: bool = False


def find_header(
    head: Sequence[Line], known: Collection[str], reading: ReadOptions, least: int = 1
) -> Header:
    """The row of at least so many cells that is least like those below, before the data starts."""
    rows = [
        (n, [as_cell(cell).strip() for cell in cells[: MAX_COLUMNS + 1]]) for n, cells, _ in head
    ]
    rows = [(line, cells) for line, cells in rows if any(cells)]
    if not reading.header:
        [(width, _)] = Counter(len(cells) for _, cells in rows).most_common(1) or [(1, 0)]
        names = [str(place) for place in range(1, width + 1)] if width > 1 else ["text"]
        return Header(0, names, 0, {*reading.by_name(names).names(names)} & {*known})
    found, data_rows = list[tuple[tuple[bool, int, int], Header]](), 0
    for place, (line, cells) in enumerate(rows[: MAX_TITLE_LINES + 1]):
        below = [other[:100] for _, other in rows[place + 1 :] if other != cells]
        columns = [*zip_longest(*below, fillvalue="")]
        kinds = [Counter(map(_kind, column)).most_common(1)[0][0] for column in columns]
        signs = [*map(_sign, [*cells, *[""] * len(kinds)], columns, kinds)]
        signs = signs[not cells[0] :]  # pandas and R give the rows' numbers no header
        names = reading.by_name(cells).names(cells)
        roles = {*names} & {*known}
        # A cell that says "text" is a value, if its row is like others or the prose is elsewhere.
        is_misplaced = "prose" in kinds and ("text", "prose") not in zip(names, kinds, strict=False)
        is_value = (is_misplaced or -2 in signs) and "text" not in reading.columns
        counted = len(roles - {"text"} if is_value else roles)
        score = sum(signs) + 3 * counted
        filled, usual = sum(map(bool, cells)), sum(map(bool, kinds))
        score = min(score, 1) if filled == 1 < usual else score  # as a title is
        if len(cells) >= least:
            is_likely = score > 0 or counted > 0
            rank = is_likely, score * is_likely, filled
            found.append((rank, Header(line, cells, score, roles, data_rows > 0)))
        data_rows += score < 0 and 2 * filled > usual
        is_headed = any(h.score > 0 and (h.cells[1:] or " " not in h.cells[0]) for _, h in found)
        if data_rows >= (1 if is_headed else 3):
            break
    return max(found, key=lambda each: each[0])[1] if found else Header()


def table_under(
    path: Path,
    format_: str,
    header: Header,
    lines: tuple[Iterable[Line], Callable[[], Iterable[Line]]],
    known: Collection[str],
    reading: ReadOptions,
) -> RawTable:
    """`lines` are those below the header: the file's first, and what reads them all."""
    if len(cells := header.cells) > MAX_COLUMNS:
        raise oversized(path, header.line or 1)
    keys = _distinct(cells)
    if "text" in known and not header.roles and header.score <= 0 and "text" not in reading.columns:
        if not reading.header:
            cause = f"{path} has {len(keys)} columns and no header."
            firsts = next((row for _, row, _ in lines[0] if any(row)), [])
            samples = sorted(
                zip(keys, map(as_cell, firsts), strict=False), key=lambda p: -len(p[1])
            )
            raise ColumnError.among(cause, {key: cell[:100] for key, cell in samples[:6]})
        raise ExistError(
            f"{path} should have a header line with columns such as {listed(known)}, but has "
            f"{listed(cells)}.",
            "Add one, or name the posts' column 'text'.",
            Option("read the first line as a row", "no-header"),
        )
    if reading.by_name(keys) == reading:  # a position may well choose between two that are the same
        reading.check_repeats(path, cells, known)
    # A spreadsheet leaves empty columns on the right.
    keys = keys[: max((n for n, name in enumerate(cells, start=1) if name), default=1)]
    layout = Layout(format_, header.line or None)
    if header.has_rows_above:
        layout = replace(
            layout, warnings=(f"What is above line {header.line} is taken as a title.",)
        )
    head, width = rows_under(keys, lines[0], len(cells)), len(cells)
    return RawTable(path, layout, head, lambda: rows_under(keys, lines[1](), width), keys)


def rows_under(keys: Sequence[str], lines: Iterable[Line], width: int) -> Iterator[RawRow]:
    """An empty row is left out. In a lone column it may be an empty text, so it has a number."""
    gap = 0
    for line, cells, fault in lines:
        if not (fault or any(map(str.strip, map(as_cell, cells)))):
            gap += len(keys) == 1
            if not (len(keys) == 1 and cells == [""]):  # as pandas writes an empty text
                continue
            gap -= 1
        if not (fault or len(keys) <= len(cells) <= width):
            fault = ExistError(
                f"expected {len(keys)} cells ({listed(keys)}), found {len(cells)}.",
                "Put quotes round a text that holds the separator or a line break.",
            )
        yield RawRow(line, dict(zip(keys, cells, strict=False)), fault, gap)
        gap = 0


def _kind(cell: str) -> str:
    if is_prose(cell) and (cell.count(" ") > 2 or not cell[-1].isalpha()):
        return "prose"
    if re.match(r"[-+]?\d", cell):
        return "number"
    return "code" if " " not in cell and re.search(r"\d|://", cell) else cell and "word"


def _sign(cell: str, column: Sequence[str], kind: str) -> int:
    """From 2, for a name over numbers or dates, to -2, for a cell that is plainly one of them."""
    if not cell:
        return -bool(kind)
    if cell in column:
        return -2
    if kind == "number":
        return -2 if _kind(cell) == kind else 2
    is_value = _kind(cell) == "prose" or _kind(cell) == kind == "code"
    return -1 if is_value else int(kind in ("prose", "code"))


def _distinct(header: Sequence[str]) -> list[str]:
    """A column with no name, or with an earlier one's, is told apart by its place."""
    keys: dict[str, None] = {}
    for place, name in enumerate(header, start=1):
        while not name or name in keys:
            name = f"{name}_{place}"
        keys[name] = None
    return [*keys]
