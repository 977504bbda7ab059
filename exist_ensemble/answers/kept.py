"""The input's columns that go out beside the answers, with their names and types."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal

from exist_ensemble.answers.schema import KeptColumn, Kind, kept_names
from exist_ensemble.answers.spreadsheets import pieces
from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import AS_FOUND, plain
from exist_ensemble.data.files.records import Record, Table
from exist_ensemble.data.posts import Post

_SAME_AS_ID = ("id", "id_str", "id_exist")
# A leading zero or a sixteenth digit makes a code, not a quantity.
_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}", re.ASCII)
_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})\.\d+", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?)?")


@dataclass
class _Seen:
    kinds: set[Kind] = field(default_factory=set)
    has_spelled_numbers: bool = False
    cells: int = 1


@dataclass
class Survey:
    """What the rows hold under each header, which a typed table must know before its first row."""

    columns: dict[str, _Seen] = field(default_factory=dict)

    def add(self, record: Record | Post) -> None:
        for header, value in record.given.items():
            seen = self.columns.get(header) or self.columns.setdefault(header, _Seen())
            is_open = not (record.fault or "text" in seen.kinds)
            if is_open and (found := _parsed(value)) is not None:
                seen.kinds.add(_kind(found))
                seen.has_spelled_numbers |= type(value) is str and isinstance(found, int | float)
            if len(cell := as_cell(value)) > 1000:
                seen.cells = max(seen.cells, len(pieces(cell)))

    def merge(self, other: "Survey") -> None:
        for header, theirs in other.columns.items():
            seen = self.columns.setdefault(header, _Seen())
            seen.kinds |= theirs.kinds
            seen.has_spelled_numbers |= theirs.has_spelled_numbers
            seen.cells = max(seen.cells, theirs.cells)

    def kept(self, table: Table, tasks: Collection[str]) -> list[KeptColumn]:
        """All but the id."""
        ids = _SAME_AS_ID if table.headers.get("id") == "id" else ("id",)
        every = dict.fromkeys([*table.headers, *self.columns])
        headers, kept = [h for h in every if table.headers.get(h) not in ids], []
        for header, name in kept_names(headers, ["id", *tasks, *_rivals(headers, table)]).items():
            seen, is_post = self.columns.get(header, _Seen()), table.headers.get(header) == "text"
            is_text = is_post or (seen.has_spelled_numbers and not table.is_all_text)
            kind = "text" if is_text or seen.cells > 1 else _common(seen.kinds)
            kept.append(KeptColumn(header, name, kind, is_post, seen.cells))
        return kept


def _rivals(headers: Collection[str], table: Table) -> list[str]:
    """The plain names of other columns that a reader of the answers would take for the posts."""
    rivals = list[str]()
    while True:
        rest = [header for header in headers if plain(header) not in rivals]
        taken = (h for h, name in zip(rest, AS_FOUND.names(rest), strict=True) if name == "text")
        if not (found := [plain(h) for h in taken if table.headers.get(h, "text") != "text"]):
            return rivals
        rivals += found


def typed(value: object, kind: Kind) -> object:
    if kind == "text":
        return as_cell(value)
    value = _parsed(value)
    if kind == "time" and type(value) is date:
        return datetime.combine(value, datetime.min.time())
    if kind == "float" and type(value) is int:
        return float(value)
    return value if _kind(value) == kind else None  # a ragged row's cells are out of place


def _parsed(value: object) -> object:
    if isinstance(value, Decimal | float):
        return None if math.isnan(value) else float(value)
    if not isinstance(value, str):
        return value
    if _INTEGER.fullmatch(value) or _FLOAT.fullmatch(value):
        return float(value) if "." in value else int(value)
    if found := _DATE.fullmatch(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value) if found[1] else date.fromisoformat(value)
    return value or None


def _kind(value: object) -> Kind:
    if isinstance(value, datetime):
        return "time with zone" if value.tzinfo else "time"
    if type(value) is int:
        return "integer" if abs(value) < 2**63 else "text"
    kinds: dict[type, Kind] = {bool: "boolean", float: "float", date: "date"}
    return kinds.get(type(value), "text")


def _common(kinds: set[Kind]) -> Kind:
    if len(kinds) == 1:
        return next(iter(kinds))
    if kinds == {"integer", "float"}:
        return "float"
    return "time" if kinds == {"date", "time"} else "text"
