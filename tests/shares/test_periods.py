import pytest

from exist_ensemble import ExistError
from exist_ensemble.shares.periods import Periods


def periods(*cells, every="day"):
    reader = Periods(every, lambda: cells)
    return [reader.of(cell, f"line {line}") for line, cell in enumerate(cells, start=2)]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-31", " 2024-03-31 14:05 ", "2024-03-31T23:59:59.123Z", "20240331", "2024/3/31"),
        *("2024-04-01T01:30:00+02:00", "2024-03-31 14:05:00 UTC"),
        *("1711893900", "1711893900.5", "1711893900000", "1.7118939e+18"),
        *("Sun Mar 31 14:05:00 +0000 2024", "Mon, 01 Apr 2024 00:30:00 +0100"),
        *("45382", "45382,587", "31/03/2024 14:05", "3/31/24 2:05 PM", "31.03.2024"),
        *("31-Mar-24", "March 31, 2024", "Sunday, 31 March 2024 14:05"),
    ],
)
def test_a_time_as_platforms_and_spreadsheets_write_it(cell):
    assert periods(cell) == ["2024-03-31"]


def test_weeks_start_on_monday_and_an_empty_time_has_no_period():
    cells = "2024-12-29", "2025-01-01", ""
    assert periods(*cells, every="week") == ["2024-12-23", "2024-12-30", ""]
    assert periods(*cells, every="month") == ["2024-12", "2025-01", ""]
    assert periods(*cells, every="quarter") == ["2024-Q4", "2025-Q1", ""]
    assert periods(*cells, every="year") == ["2024", "2025", ""]


def test_a_later_row_settles_the_order_of_day_and_month():
    assert periods("01/02/2024", "13/02/2024")[0] == "2024-02-01"
    assert periods("01/02/2024", "02/13/2024")[0] == "2024-01-02"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/03/2024", "01/02/2024"], "line 3: '01/02/2024' is ambiguous"),
        (["13/02/2024", "02/13/2024"], "line 3: '02/13/2024' is not a time"),
        *(([cell], "not a time") for cell in ("yesterday", "2024", "1e999", "2024-02-30", "7")),
    ],
)
def test_no_time_is_guessed(cells, message):
    with pytest.raises(ExistError, match=message):
        periods(*cells)
