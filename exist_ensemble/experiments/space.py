"""`--search KEY=VALUES`, as it may be typed, to the values that a key may take."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from exist_ensemble.errors import ExistError
from exist_ensemble.recipe import Training, parse_yaml

_NUMBER = r"\d*\.?\d+(?:e[-+]?\d+)?"
_LOG, _LINEAR = r"log(?:[-_]?uniform)?", r"lin(?:ear)?|uniform|float|int(?:eger)?|randint"
_SCALE = rf"{_LOG}|{_LINEAR}|range|interval"
_TO = r"\.{2,3}|[:~-]| to "
_RANGE = re.compile(
    rf"(?:(?P<before>{_SCALE})[ :=(\[]+|\(\s*)?(?P<low>-?{_NUMBER})\s*(?P<to>{_TO}|,)\s*"
    rf"(?P<high>-?{_NUMBER})(?:\s*(?:\.\.|[:,])\s*(?P<step>{_NUMBER}))?"
    rf"[ :,/@()\[\]]*(?P<after>{_SCALE})?\)?",
    re.IGNORECASE,
)
_FORMS = "a list, as in KEY=16,32, or a range, as in KEY=2..5 or KEY=1e-5..1e-3:log"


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
        return all(isinstance(each, int) for each in (self.low, self.high, self.step or 1))

    @property
    def size(self) -> float:
        step = self.step or self.is_whole
        return round((self.high - self.low) / step) + 1 if step else math.inf

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.low, self.high


Space = dict[str, Choice | Range]


def parse_space(searches: Iterable[str]) -> Space:
    """A key's lists are joined, since a shell makes two of `KEY={a,b}`."""
    space: Space = {}
    for search in searches:
        key, equals, text = (part.strip() for part in search.partition("="))
        if not (key and equals and text):
            raise ExistError(f"--search expects {_FORMS}; found {search!r}.")
        key = f"training.{key}" if key in Training.model_fields else key
        values, earlier = _range(text, search) or _choice(text, search), space.get(key, Choice(()))
        if isinstance(values, Choice) and isinstance(earlier, Choice):
            distinct = {repr(value): value for value in (*earlier.values, *values.values)}
            values = Choice(tuple(distinct.values()))
        elif key in space:
            raise ExistError(f"--search gives {key} twice. Give it one list or one range.")
        space[key] = values
    return space


def _range(text: str, search: str) -> Range | None:
    """Without a word for its scale, fractions that span a factor of ten are on a log scale."""
    if not (found := _RANGE.fullmatch(text)) or isinstance(_number(text), float):  # as 1e-5 is
        return None
    scale = (found["after"] or found["before"] or "").lower()
    if found["to"] == "," and not scale:
        return None
    low, high, step = (_number(found[name] or "") for name in ("low", "high", "step"))
    if not (math.isfinite(low) and math.isfinite(high) and low < high and step != 0):
        raise ExistError(f"--search {search}: a range goes upwards, in steps above 0.")
    if scale in ("uniform", "float", "interval") or float in map(type, (low, high, step)):
        low, high = float(low), float(high)
    elif scale == "range":  # as Python's, it leaves out its end
        high -= 1
    is_wide = isinstance(low, float) and 0 < low * 9.999 < high and not step
    log = scale.startswith("log") if scale else is_wide
    if log and (low <= 0 or step):
        raise ExistError(f"--search {search}: a log range starts above 0, and takes no step.")
    if step:
        high = round(low + step * math.floor((high - low) / step + 1e-9), 12)
    return Range(low, high, log, step)


def _choice(text: str, search: str) -> Choice:
    inner = re.fullmatch(r"(?:choice)?\((.*)\)|\{([^:]*)\}", text, re.IGNORECASE)
    text = (inner[1] or inner[2] or "") if inner else text
    if not re.search(r"[,'\"\[{]", text):
        is_numbers = all(_number(word) != word for word in text.split())
        text = re.sub(r"[|;\s]+" if is_numbers else "[|;]", ",", text)
    # YAML reserves a leading @, which a mention token is likely to have.
    text = re.sub(r"(^|,)\s*(@[^,]*)", r"\1'\2'", text)
    values = parse_yaml(f"[{text}]", f"--search {search}")
    values = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if not values:
        raise ExistError(f"--search expects {_FORMS}; found {search!r}.")
    # YAML takes 1e-5 for text.
    return Choice(tuple(_number(each) if isinstance(each, str) else each for each in values))


def _number(text: str) -> Any:
    """Any other text as it is, and None for none."""
    if not re.fullmatch(rf"-?{_NUMBER}", text, re.IGNORECASE):
        return text or None
    return int(text) if re.fullmatch(r"-?\d{1,18}", text) else float(text)
