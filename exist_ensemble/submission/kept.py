"""The input's columns that go out beside the answers, with their names and types."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Literal

from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import plain
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.posts import UNANSWERED
from exist_ensemble.tasks import DECLARED, LATER_TASKS

Kind = Literal["text", "boolean", "integer", "float", "date", "time", "time with zone"]

_SAME_AS_ID = ("id", "id_str", "id_exist")
_READ_AS_ANSWERS = (*LATER_TASKS, *DECLARED, "labels", UNANSWERED)
# A leading zero or a sixteenth digit makes a code, not a quantity.
_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}", re.ASCII)
_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})\.\d+", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?)?")


@dataclass(frozen=True)
class KeptColumn:
    header: str
    name: str
    """In the output."""
    kind: Kind = "text"

    def typed(self, value: object) -> object:
        if self.kind == "text":
            return as_cell(value)
        value = _parsed(value, has_numbers=True)
        if self.kind == "time" and type(value) is date:
            return datetime.combine(value, datetime.min.time())
        if self.kind == "float" and type(value) is int:
            return float(value)
        return value if _kind(value) == self.kind else None  # a ragged row's cells are out of place


def kept_columns(table: Table, tasks: Collection[str], typed: bool) -> list[KeptColumn]:
    """All but the id. With `typed` it reads every row, to find a kind that fits a whole column."""
    return with_kinds(table, tasks, kinds_in(table) if typed else {})


def kinds_in(table: Table) -> dict[str, set[Kind]]:
    """Those of the values under each header."""
    kinds = {h: set[Kind]() for h, column in table.headers.items() if column not in ("id", "text")}
    for record in table.records:
        for header, value in record.given.items() if not record.fault else ():
            if header in kinds and (parsed := _parsed(value, table.is_all_text)) is not None:
                kinds[header].add(_kind(parsed))
    return kinds


def with_kinds(
    table: Table, tasks: Collection[str], kinds: Mapping[str, set[Kind]]
) -> list[KeptColumn]:
    ids = _SAME_AS_ID if table.headers.get("id") == "id" else ("id",)
    headers = [header for header, column in table.headers.items() if column not in ids]
    names = kept_names(headers, ["id", *tasks])
    return [KeptColumn(h, names[h], _common(kinds.get(h, set()))) for h in headers]


def kept_names(headers: Iterable[str], taken: Collection[str]) -> dict[str, str]:
    """A header that `evaluate` would take for an answer gets `input_` before it."""
    answers, names = {"language", *_READ_AS_ANSWERS, *taken}, dict[str, str]()
    used: set[str] = set()
    for header in headers:
        name = header
        while plain(name).partition(".")[0].removesuffix("_scores") in answers or name in used:
            name = f"input_{name}"
        used.add(names.setdefault(header, name))
    return names


def _parsed(value: object, has_numbers: bool) -> object:
    """`has_numbers` says whether a text may stand for one."""
    if isinstance(value, Decimal | float):
        return None if math.isnan(value) else float(value)
    if not isinstance(value, str):
        return value
    if has_numbers and (_INTEGER.fullmatch(value) or _FLOAT.fullmatch(value)):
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
