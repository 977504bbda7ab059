"""Cells that a spreadsheet shows as they are: never run, rounded or cut."""

import csv
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from exist_ensemble.data.files.cells import as_cell, with_guard
from exist_ensemble.errors import ExistError, listed

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_575, 16_384, 32_767  # Excel's limits

_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")
# Excel shows twelve digits as 1.2E+11, and saves that. A formula's text holds 255 characters.
_LONG_NUMBER = re.compile(r"-?\d{12,254}", re.ASCII)


def write_csv(path: Path, rows: Iterable[Iterable[object]], for_person: bool = True) -> None:
    """Or TSV, by the suffix. For a person, Excel opens it with its accents and its long ids."""

    def guarded(value: object) -> str:
        cell = as_cell(value)
        if for_person and _LONG_NUMBER.fullmatch(cell):
            return f'="{cell}"'
        return cell if not isinstance(value, str) or _NEGATIVE.fullmatch(cell) else with_guard(cell)

    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    encoding = "utf-8-sig" if for_person else "utf-8"
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        usual = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        # Python 3.11 would leave a cell with a carriage return unquoted.
        quoted = csv.writer(file, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
        for row in rows:
            cells = [*map(guarded, row)]
            (quoted if "\r" in "".join(cells) else usual).writerow(cells)


def text_cell(sheet: Any, text: str) -> Any:
    """For an openpyxl sheet's `append`. A text that may be long goes through `pieces` first."""
    from openpyxl.cell import WriteOnlyCell

    if not _fits(text):
        raise ExistError(
            f"A sheet's cell holds {CELL_CHARACTERS:,} characters, and {listed([text])} has more.",
            "Write a .csv file.",
        )
    cell = WriteOnlyCell(sheet, _escaped(text))
    cell.data_type = "s"  # never a formula
    return cell


def typed_cell(sheet: Any, value: object) -> Any:
    if isinstance(value, datetime) and value.tzinfo:  # Excel has no time zones
        return value.astimezone(UTC).replace(tzinfo=None)
    would_round = isinstance(value, int | float) and not abs(value) < 10**15
    return text_cell(sheet, as_cell(value)) if isinstance(value, str) or would_round else value


def pieces(text: str) -> list[str]:
    """As many as it takes for each to fit in a cell. Joined, they are the text."""
    found, start = list[str](), 0
    while start < len(text) or not found:
        piece = text[start : start + CELL_CHARACTERS]
        while not _fits(piece):
            piece = piece[: len(piece) * 9 // 10]
        found.append(piece)
        start += len(piece)
    return found


def whole_letters(text: str) -> str:
    """Without the half emoji that JSON input can hold."""
    return text.encode(errors="replace").decode()


def _escaped(text: str) -> str:
    return _NOT_IN_XML.sub(lambda char: f"_x{ord(char[0]):04X}_", whole_letters(text))


def _fits(text: str) -> bool:
    """Excel counts an emoji as two characters, and openpyxl an escape as seven."""
    is_short = 7 * len(text) <= CELL_CHARACTERS
    return is_short or len(_escaped(text).encode("utf-16-le")) <= 2 * CELL_CHARACTERS
