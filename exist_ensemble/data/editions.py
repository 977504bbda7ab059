"""The JSON of EXIST 2023 to 2025: tweets, gold files and submissions.

Each becomes rows whose `<task>` cells hold hard labels and `<task>_scores` cells soft ones.
"""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from exist_ensemble.data.annotations import answers_of, hard_gold, soft_gold
from exist_ensemble.errors import ExistError
from exist_ensemble.tasks import LATER_TASKS

Row = Mapping[str, Any]

_YEAR = re.compile(r"exist[ _-]?(202[345])", re.IGNORECASE)
# 2025 numbers the tweet tasks 1_1 to 1_3. In "task1_2_1" from 2023, the 2 is a team's name.
_TASK = re.compile(r"task(?:1_([123])_(?=hard|soft|gold)|([123]))", re.IGNORECASE)
_ANSWER_KEYS = {"value", "hard_label", "soft_label"}


def in_edition(path: Path, rows: list[Row]) -> tuple[list[Row], int | None]:
    """The rows and their year. Those of any other file stay as they are, and have none."""
    keys = {key for row in rows for key in row}
    named = _YEAR.search(f"{rows[0].get('test_case') if rows else ''} {path.name}")
    edition = int(named[1]) if named else None
    if "id_EXIST" in keys:
        return [_tweet(path, row) for row in rows], _edition_of_tweets(keys, edition)
    if "id" in keys and keys & _ANSWER_KEYS and keys <= {"id", "test_case", *_ANSWER_KEYS}:
        task = _task(path, rows)
        return [_answer(task, row) for row in rows], edition or 2023
    return rows, None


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
