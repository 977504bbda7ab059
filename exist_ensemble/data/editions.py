"""JSON files: the tweets of EXIST 2023 to 2025, their gold and submission files, or a list of rows.

Each becomes a table whose `<task>` cells hold hard labels and `<task>_scores` cells soft ones.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from exist_ensemble.data.annotations import answers_of, hard_gold, soft_gold
from exist_ensemble.data.columns import Layout
from exist_ensemble.data.objects import parse_json, table_of
from exist_ensemble.data.records import Table
from exist_ensemble.errors import ExistError
from exist_ensemble.files import read_text
from exist_ensemble.tasks import LATER_TASKS

Row = Mapping[str, Any]

_YEAR = re.compile(r"exist[ _-]?(202[345])", re.IGNORECASE)
# 2025 numbers the tweet tasks 1_1 to 1_3. In "task1_2_1" from 2023, the 2 is a team's name.
_TASK = re.compile(r"task(?:1_([123])_(?=hard|soft|gold)|([123]))", re.IGNORECASE)
_ANSWER_KEYS = {"value", "hard_label", "soft_label"}


def open_json(path: Path, known: Collection[str], layout: Layout) -> Table:
    rows = _rows(path)
    keys = {key for row in rows for key in row}
    named = _YEAR.search(f"{rows[0].get('test_case') if rows else ''} {path.name}")
    edition = int(named[1]) if named else None
    if "id_EXIST" in keys:
        edition = _edition_of_tweets(keys, edition)
        rows = [_tweet(path, row) for row in rows]
    elif "id" in keys and keys & _ANSWER_KEYS and keys <= {"id", "test_case", *_ANSWER_KEYS}:
        edition, task = edition or 2023, _task(path, rows)
        rows = [_answer(task, row) for row in rows]
    else:
        edition = None
    table = table_of(path, lambda: enumerate(rows, start=1), known, layout)
    return replace(table, edition=edition)


def _rows(path: Path) -> list[Row]:
    try:
        whole = parse_json(read_text(path), str(path))
    except ValueError as error:
        raise ExistError(
            f"{path} is not valid JSON: {error}. If it has one object a line, name it .jsonl."
        ) from error
    values = list(whole.values()) if isinstance(whole, dict) else whole
    if not (isinstance(values, list) and all(isinstance(row, dict) for row in values)):
        raise ExistError(f"{path} should hold a list of objects, or an object for each id.")
    return [{"id": id_, **row} for id_, row in whole.items()] if whole is not values else values


def _edition_of_tweets(keys: Collection[str], named: int | None) -> int:
    """The editions share their tweets, so only a labelled file's keys tell them apart."""
    if "labels_task1_1" in keys:
        return 2025
    if named or "labels_task1" not in keys:
        return named or 2025
    return 2024 if "ethnicities_annotators" in keys else 2023


def _tweet(path: Path, row: Row) -> Row:
    raw = {
        name: row[key]
        for name in LATER_TASKS
        for key in (f"labels_{name}", f"labels_task1_{name[-1]}")
        if key in row
    }
    try:
        answers = {name: answers_of(LATER_TASKS[name], raw[name]) for name in raw}
    except ValueError as error:
        raise ExistError(f"{path}, id {row.get('id_EXIST')}: {error}") from error
    golds: dict[str, object] = {}
    for name in answers if "task1" in answers else ():
        golds[name] = hard_gold(name, answers)
        golds[f"{name}_scores"] = soft_gold(LATER_TASKS[name], answers[name]) or None
    return {**row, **golds}


def _answer(task: str, row: Row) -> Row:
    values = (row[key] for key in _ANSWER_KEYS & row.keys())
    cells = {f"{task}_scores" if isinstance(value, dict) else task: value for value in values}
    return {"id": row.get("id"), **cells}


def _task(path: Path, rows: list[Row]) -> str:
    """By its labels, or by the file's name where they are all NO."""
    text = json.dumps([row[key] for row in rows for key in _ANSWER_KEYS & row.keys()]).upper()
    for task in reversed(LATER_TASKS.values()):
        if any(f'"{label}"' in text for label in task.labels[1:]):
            return task.name
    if not (named := _TASK.search(path.name)):
        raise ExistError(f"{path} does not show its task. Start its name with task1, 2 or 3.")
    return f"task{named[1] or named[2]}"
