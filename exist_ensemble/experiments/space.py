"""`--search KEY=VALUES` to the values that a key may take."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from exist_ensemble.errors import ExistError
from exist_ensemble.recipe import parse_yaml

_NUMBER = r"-?\d*\.?\d+(?:e[-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})(?:\.\.|:)({_NUMBER})(?::(?:(log|linear)|({_NUMBER})))?")
_NO_LIST = re.compile(r"\d(\.\.|:|-|\s+)\.?\d|[()|;]")
_FORMS = (
    "a dotted key with a list, as in KEY=16,32, or with a range, as in KEY=2..5, KEY=8..32:8, "
    "KEY=1e-5..1e-3:log or KEY=0.1..2:linear"
)


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]

    @property
    def size(self) -> float:
        return len(self.values)

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.values


@dataclass(frozen=True)
class Range:
    """It holds whole numbers if both of its ends are."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int)

    @property
    def size(self) -> float:
        step = self.step or self.is_whole
        return round((self.high - self.low) / step) + 1 if step else math.inf

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.low, self.high


Space = dict[str, Choice | Range]


def parse_space(searches: Iterable[str]) -> Space:
    space: Space = {}
    for search in searches:
        key, _, text = (part.strip() for part in search.partition("="))
        found = _RANGE.fullmatch("".join(text.lower().split()))
        if not (key and (values := _range(found, search) if found else _choice(text, search))):
            raise ExistError(f"--search expects {_FORMS}; found {search!r}.")
        if key in space:
            raise ExistError(f"--search gives {key} twice. Give it one list or one range.")
        space[key] = values
    return space


def _range(found: re.Match[str], search: str) -> Range:
    """Without a word for its scale, fractions that span a factor of ten are on a log scale."""
    (low, high, step), scale = map(_number, found.group(1, 2, 4)), found[3]
    if not (math.isfinite(high - low) and low < high and (step is None or 0 < step <= high - low)):
        raise ExistError(f"--search {search}: a range goes upwards, by steps that fit in it.")
    if float in map(type, (low, high, step)):
        low, high = float(low), float(high)
    is_wide = isinstance(low, float) and 0 < low * 9.999 < high and not step
    if (log := scale == "log" if scale else is_wide) and low <= 0:
        raise ExistError(f"--search {search}: a log range starts above 0.")
    if step:
        high = round(low + step * math.floor((high - low) / step + 1e-9), 12)
    return Range(low, high, log, step)


def _choice(text: str, search: str) -> Choice | None:
    """None for what looks like another tool's syntax. Within quotes, it is a value."""
    if _NO_LIST.search(re.sub(r"""'[^']*'|"[^"]*"|[^,]*/[^,]*""", "", text)):
        return None
    # YAML reserves a leading @, which a mention token is likely to have.
    text = re.sub(r"(^|,)\s*(@[^,]*)", r"\1'\2'", text)
    values = parse_yaml(f"[{text}]", f"--search {search}")
    values = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    distinct = {repr(value): value for value in map(_number, values)}
    return Choice(tuple(distinct.values())) if distinct else None


def _number(value: Any) -> Any:
    """YAML takes 1e-5 for text. Any other value stays as it is."""
    if not (isinstance(value, str) and re.fullmatch(_NUMBER, value, re.IGNORECASE)):
        return value
    return int(value) if re.fullmatch(r"-?\d{1,18}", value) else float(value)
