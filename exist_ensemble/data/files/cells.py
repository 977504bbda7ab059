"""Values from any format as the text that a delimited file would hold."""

import json
import re
from collections.abc import Iterator, Mapping

import numpy as np

MAX_CELL_CHARACTERS = 1_000_000

_FORMULA = re.compile(r"'*\s*[=+\-@]")


class Cells(Mapping[str, str]):
    """A row by column. A cell that it lacks is empty, and one that nobody reads costs nothing."""

    __slots__ = ("raw",)

    def __init__(self, raw: Mapping[str, object]) -> None:
        self.raw = raw

    def __getitem__(self, column: str) -> str:
        return as_cell(self.raw.get(column))

    def __contains__(self, column: object) -> bool:
        return column in self.raw

    def __iter__(self) -> Iterator[str]:
        return iter(self.raw)

    def __len__(self) -> int:
        return len(self.raw)


def as_cell(value: object) -> str:
    if type(value) is str:
        return value
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, list | tuple | np.ndarray):
        return ",".join(map(as_cell, value))
    if isinstance(value, float) and value.is_integer():  # pandas makes these of ids with a gap
        return str(int(value)) if abs(value) < 2**53 else np.format_float_scientific(value)
    return str(value)


def with_guard(cell: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def without_guard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
