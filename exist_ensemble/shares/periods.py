"""A column of times, as days, weeks, months, quarters or years."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Literal

from exist_ensemble.errors import ExistError, listed

Every = Literal["day", "week", "month", "quarter", "year"]

_CLOCK = r"(?:,?\s+\d\d?[:.]\d\d.*)?"
_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?", re.IGNORECASE)
_YEAR_FIRST = re.compile(rf"(\d{{4}})[/.-](\d\d?)[/.-](\d\d?){_CLOCK}")
_YEAR_LAST = re.compile(rf"(\d\d?)[/.-](\d\d?)[/.-](\d{{4}}|\d\d){_CLOCK}")
_IN_WORDS = re.compile(rf"(?:\w+, )?(\w+)[ -](\w+),?[ -](\d{{4}}|\d\d){_CLOCK}")
_WITH_ZONES = ("%a %b %d %H:%M:%S %z %Y", "%a, %d %b %Y %H:%M:%S %z")  # Twitter's, and e-mail's
_SHEET_DAYS, _SHEET_START = range(25_569, 73_051), date(1899, 12, 30)  # from 1970 to 2099
_UNIX_SECONDS = 10**8, 4_102_444_800  # from 1973 to 2099, so that the unit is plain


class Periods:
    """Names each time's period: 2024, 2024-Q1, 2024-03, or the date of its day or Monday."""

    def __init__(self, every: Every, column: Callable[[], Iterable[str]]) -> None:
        """`column` gives all the times again, to settle whether days come before months."""
        self._every, self._column = every, column
        self._named = lru_cache(4096)(self._name)

    def of(self, cell: str, origin: str) -> str:
        """Empty for an empty cell. A time with a zone counts by its date in UTC."""
        if not (cell := cell.strip()):
            return ""
        try:
            return self._named(self._day(cell, origin))
        except (ValueError, OverflowError) as error:
            raise ExistError(
                f"{origin}: {listed([cell])} is not a time, or its day and month are not in the "
                "other rows' order. Expected 2024-03-31 14:05, Unix time, Twitter's or a "
                "spreadsheet's dates."
            ) from error

    def _name(self, day: date) -> str:
        if self._every == "week":
            day -= timedelta(day.weekday())
        if self._every == "quarter":
            return f"{day.year:04}-Q{(day.month + 2) // 3}"
        return day.isoformat()[: {"year": 4, "month": 7}.get(self._every, 10)]

    def _day(self, cell: str, origin: str) -> date:
        if _NUMBER.fullmatch(cell) and not (len(cell) == 8 and cell.isdecimal()):
            return _of_number(float(cell.replace(",", ".")))
        with suppress(ValueError):
            return _in_utc(datetime.fromisoformat(cell))
        if found := _YEAR_FIRST.fullmatch(cell):
            return date(*map(int, found.groups()))
        if found := _YEAR_LAST.fullmatch(cell):
            first, second = int(found[1]), int(found[2])
            if self._is_day_first is None and first != second:
                raise ExistError(
                    f"{origin}: {listed([cell])} is ambiguous: the day or the month may be first, "
                    "and no other row settles which. Write the dates as 2024-03-31."
                )
            day, month = (first, second) if self._is_day_first else (second, first)
            return date(_year(found[3]), month, day)
        return _of_words(cell)

    @cached_property
    def _is_day_first(self) -> bool | None:
        for found in filter(None, (_YEAR_LAST.fullmatch(cell.strip()) for cell in self._column())):
            if (int(found[1]) > 12) != (int(found[2]) > 12):
                return int(found[1]) > 12
        return None


def ordinal(period: str, every: Every) -> int:
    """Each period's is one more than that of the period before."""
    if every in ("day", "week"):
        return date.fromisoformat(period).toordinal() // (7 if every == "week" else 1)
    per_year = {"month": 12, "quarter": 4, "year": 1}[every]
    return int(period[:4]) * per_year + int(period[5:].removeprefix("Q") or 0)


def _of_number(number: float) -> date:
    if int(number) in _SHEET_DAYS:
        return _SHEET_START + timedelta(int(number))
    for seconds in (number / 1000**power for power in range(4)):
        if _UNIX_SECONDS[0] <= seconds < _UNIX_SECONDS[1]:
            return datetime.fromtimestamp(seconds, UTC).date()
    raise ValueError


def _of_words(cell: str) -> date:
    for form in _WITH_ZONES:
        with suppress(ValueError):
            return _in_utc(datetime.strptime(cell, form))
    if not (found := _IN_WORDS.fullmatch(cell)):
        raise ValueError
    day, month = sorted(found.group(1, 2))  # digits come before letters
    return date(_year(found[3]), datetime.strptime(month[:3], "%b").month, int(day))


def _year(digits: str) -> int:
    return int(digits) + 2000 * (len(digits) == 2)


def _in_utc(moment: datetime) -> date:
    return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
