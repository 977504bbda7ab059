"""Posts as a file to label: a workbook with drop-down lists, or a plain table."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from exist_ensemble.answers.spreadsheets import write_csv
from exist_ensemble.data.labels.draws import COLUMN
from exist_ensemble.files import Output
from exist_ensemble.tasks import Task

Rows = Sequence[Mapping[str, str]]

_SUFFIXES = (".xlsx", ".csv", ".tsv", ".jsonl")
_UNPRINTABLE = re.compile(r"[^\t\n -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MOST_CHARACTERS = 32_000  # within a cell's limit
_TEXT_WIDTH, _LINE_POINTS, _MOST_POINTS = 90, 15, 409
_MOST_INLINE = 255  # characters in a drop-down list that is not a range of cells


@dataclass(frozen=True)
class Sheet:
    header: Sequence[str]
    rows: Rows
    tasks: Sequence[Task]
    """Those whose columns are to be filled in."""
    instructions: Sequence[str]

    def write(self, output: Output) -> None:
        sets = (task.name for task in self.tasks if task.multi_label)
        steps = [
            "These are real posts. Some may be offensive.",
            *self.instructions,
            *(f"For several labels of {name}, type commas between." for name in sets),
            f"Leave the columns id, text and {COLUMN} as they are, and save the file.",
        ]
        with output.written() as draft:
            if draft.suffix.lower() == ".xlsx":
                _workbook(self.header, self.rows, self.tasks, steps).save(draft)
            elif draft.suffix.lower() == ".jsonl":
                draft.write_text("".join(f"{json.dumps(row)}\n" for row in self.rows), "utf-8")
            else:
                lines = [self.header, *(row.values() for row in self.rows)]
                write_csv(draft, lines, for_person=False)


def sheet_output(out: str, kind: str, overwrite: bool, inputs: Sequence[Path]) -> Output:
    """Checked, before the work."""
    output = Output(Path(out).expanduser(), kind, overwrite, inputs)
    output.check_suffix(_SUFFIXES)
    output.check()
    return output


def _workbook(
    header: Sequence[str], table: Rows, tasks: Sequence[Task], steps: Sequence[str]
) -> Workbook:
    book = Workbook()
    sheet, guide = book.active, book.create_sheet("Instructions")
    sheet.title, sheet.freeze_panes = "Posts", "A2"
    wrapped, to_fill = Alignment(wrap_text=True, vertical="top"), [task.name for task in tasks]
    for line, values in enumerate([header, *(row.values() for row in table)], start=1):
        for place, (name, value) in enumerate(zip(header, values, strict=True), start=1):
            cell = _write(sheet, line, place, value)
            cell.alignment = wrapped
            if line == 1:
                cell.font = Font(bold=True)
            elif name in to_fill:
                cell.fill = PatternFill("solid", fgColor="FFF8DC")
            elif name == "text":  # not every spreadsheet fits a row to its text
                lines = sum(len(part) // _TEXT_WIDTH + 1 for part in value.split("\n"))
                sheet.row_dimensions[line].height = min(_LINE_POINTS * lines + 5, _MOST_POINTS)
    widths = {"id": 12, "text": _TEXT_WIDTH, "language": 10}
    for place, name in enumerate(header, start=1):
        sheet.column_dimensions[get_column_letter(place)].width = widths.get(name, 22)

    guide.column_dimensions["A"].width = _TEXT_WIDTH + 20
    for line, words in enumerate(steps, start=1):
        _write(guide, line, 1, words).alignment = wrapped
    line = len(steps) + 1
    for task in tasks:
        words = f"The labels of {task.name}: {'; '.join(task.labels)}."
        _write(guide, line := line + 1, 1, words).alignment = wrapped
        choices = f'"{",".join(task.labels)}"'
        if len(choices) > _MOST_INLINE or not _is_plain(task.labels):
            for label in task.labels:
                _write(guide, line := line + 1, 1, label)
            choices = f"Instructions!$A${line - len(task.labels) + 1}:$A${line}"
        letter = get_column_letter(header.index(task.name) + 1)
        menu = DataValidation("list", choices, allow_blank=True, showInputMessage=True)
        menu.prompt = "Choose a label. The sheet Instructions says how."
        menu.showErrorMessage, menu.errorStyle = not task.multi_label, "warning"  # it may be new
        menu.add(f"{letter}2:{letter}{max(len(table), 1) + 1}")
        sheet.add_data_validation(menu)
    return book


def _is_plain(labels: Sequence[str]) -> bool:
    return all(label.isprintable() and not {*label} & {*',"'} for label in labels)


def _write(sheet: Any, line: int, place: int, text: str) -> Any:
    shown = text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]} [cut]"
    cell = sheet.cell(line, place, _UNPRINTABLE.sub(" ", shown) or None)
    cell.number_format = "@"  # so that an id keeps its digits when it is edited
    if text:
        cell.data_type = "s"  # never a formula
    return cell
