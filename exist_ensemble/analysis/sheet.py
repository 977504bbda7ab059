"""A sample as a file to label: a workbook with drop-down lists, or a plain table."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from exist_ensemble.analysis.answers import AnswerFile
from exist_ensemble.analysis.design import COLUMN, Design
from exist_ensemble.data.files.cells import with_guard, without_guard
from exist_ensemble.data.files.table import open_table
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.files import atomic_write
from exist_ensemble.tasks import Task

_SUFFIXES = (".xlsx", ".csv", ".tsv", ".jsonl")
_UNPRINTABLE = re.compile(r"[^\t\n -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MOST_CHARACTERS = 32_000  # within a cell's limit
_TEXT_WIDTH, _LINE_POINTS, _MOST_POINTS = 90, 15, 409
_MOST_INLINE = 255  # characters in a drop-down list that is not a range of cells


@dataclass(frozen=True, order=True)
class SheetRow:
    id: str
    text: str
    language: str
    answer: str = ""
    """The model's, which a sample for an estimate must not show."""


def check_sheet_path(path: Path) -> None:
    """Only a sample that nobody has begun to label may be replaced."""
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise ExistError(f"--out should be a file that ends in {listed(_SUFFIXES)}, found {path}.")
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(ExistError):
        table = open_table(path, ("id", "text"))
        others = {*table.columns} - {"id", "text", "language", "model's answer", COLUMN}
        if COLUMN in table.columns and not any(r.cells[c] for r in table.records for c in others):
            return
    raise ExistError(f"{path} has labels or other data, which would be lost. Choose another --out.")


def write_sheet(path: Path, rows: Sequence[SheetRow], answers: AnswerFile, design: Design) -> None:
    tasks, suffix = [answers.task, *answers.children], path.suffix.lower()
    is_guarded = answers.table.is_all_text
    table = [
        {"id": row.id, "text": without_guard(row.text) if is_guarded else row.text}
        | ({"model's answer": row.answer} if design.for_training else {})
        | {task.name: "" for task in tasks}
        | {"language": row.language, COLUMN: str(design)}
        for row in rows
    ]
    with atomic_write(path) as draft:
        if suffix == ".xlsx":
            _workbook(table, tasks, design).save(draft)
        elif suffix == ".jsonl":
            draft.write_text("".join(f"{json.dumps(row)}\n" for row in table), encoding="utf-8")
        else:
            write_rows(draft, [table[0].keys(), *(row.values() for row in table)])


def write_rows(path: Path, rows: Sequence[Iterable[object]]) -> None:
    """As CSV or TSV, in which a spreadsheet will run nothing."""
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerows([with_guard(v) if isinstance(v, str) else v for v in row] for row in rows)


def _workbook(table: list[dict[str, str]], tasks: Sequence[Task], design: Design) -> Workbook:
    book, header = Workbook(), [*table[0]]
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
    for line, words in enumerate(steps := _instructions(tasks, design), start=1):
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
        menu.showErrorMessage = not task.multi_label
        menu.add(f"{letter}2:{letter}{len(table) + 1}")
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


def _instructions(tasks: Sequence[Task], design: Design) -> list[str]:
    first, *children = tasks
    steps = [
        "These are real posts. Some may be offensive.",
        f"On the sheet Posts, read each one and choose its label in the column {first.name}.",
        *(f"For several labels of {t.name}, type commas between." for t in tasks if t.multi_label),
        *(
            f"The column {child.name} is optional. If you use it, fill it in for every post that "
            f"you label {first.labels[1]}."
            for child in children
        ),
    ]
    if design.for_training:
        steps.append("Label a post even where the model's answer is right. Skip any you cannot.")
    else:
        steps.append(
            "Work from the top and skip nothing: where you are unsure, give your best guess. You "
            "may stop at any row. The model's answers are hidden so that they cannot sway you."
        )
    return [*steps, f"Leave the columns id and {COLUMN} as they are, and save the file."]
