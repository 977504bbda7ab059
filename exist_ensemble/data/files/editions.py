"""The JSON of EXIST from 2023 on: tweets, memes and videos, gold files and submissions.

Each becomes rows whose `<task>` cells hold hard labels and `<task>_scores` cells soft ones.
"""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from exist_ensemble.data.labels.annotations import answers_in, gold_cells, label_keys
from exist_ensemble.errors import ExistError
from exist_ensemble.tasks import EDITIONS, LATER_TASKS, MEDIA, MEMES, TWEETS, VIDEOS

Row = Mapping[str, Any]

_YEAR = re.compile(r"exist[ _-]?(20\d\d)(?!\d)", re.IGNORECASE)
# From 2025 the medium's number comes first. In "task1_2_1" from 2023, the 2 is a team's name.
_TASK = re.compile(r"task(?:([123])_([123])_(?=hard|soft|gold)|([1-6]))", re.IGNORECASE)
_ANY_YEAR = 2025  # it has every medium, and only a submission depends on the year
_ANSWER_KEYS = {"value", "hard_label", "soft_label"}
_OWN_KEYS = {VIDEOS: ("video", "path_video"), MEMES: ("meme", "path_memes"), TWEETS: ("tweet",)}


def in_edition(path: Path, rows: list[Row]) -> tuple[list[Row], int | None, str]:
    """The rows, their year and any medium that they show. Other files' rows stay as they are."""
    keys = {key for row in rows for key in row}
    name = f"{rows[0].get('test_case') if rows else ''} {path.name}"
    if "id_EXIST" in keys:
        medium = _medium_of_posts(path, keys)
        posts = [_post(path, row, medium or TWEETS) for row in rows]
        year = year_of_posts(name, keys, medium or TWEETS)
        return posts, year if year in MEDIA[medium or TWEETS] else _ANY_YEAR, medium
    if "id" in keys and keys & _ANSWER_KEYS and keys <= {"id", "test_case", *_ANSWER_KEYS}:
        task = _task(path, rows)
        return (
            [_answer(task, row) for row in rows],
            _named_year(name) or _ANY_YEAR,
            named_task(path)[1],
        )
    return rows, None, ""


def year_of_posts(name: str, keys: Collection[str], medium: str) -> int | None:
    """If it shows. The editions share their posts, so only some keys tell them apart."""
    named = _named_year(name)
    if not named and _YEAR.search(name):  # an edition whose format is not known
        return None
    if medium != TWEETS and (named == 2026 or "sensorial" in keys):
        return 2026
    *earlier, latest = label_keys("task1", medium)
    if latest in keys or (medium == VIDEOS and not named):
        return 2025
    if named or not any(key in keys for key in earlier):
        return named
    return 2024 if medium == MEMES or "ethnicities_annotators" in keys else 2023


def named_task(path: Path) -> tuple[str, str]:
    """The task and the medium that the name of a gold file or submission shows, if it does."""
    if not (named := _TASK.search(path.name)):
        return "", ""
    if named[1]:
        return f"task{named[2]}", [*MEDIA][int(named[1]) - 1]
    place, number = divmod(int(named[3]) - 1, 3)
    return f"task{number + 1}", MEMES if place else ""


def _medium_of_posts(path: Path, keys: Collection[str]) -> str:
    labelled = [
        medium
        for medium in MEDIA
        if any(key in keys for name in LATER_TASKS for key in label_keys(name, medium))
    ]
    if len(labelled) > 1:
        raise ExistError(
            f"{path} has the labels of {' and '.join(labelled)}, which are separate tasks. Keep "
            "each in its own file, and name any to learn from as well in extra.files."
        )
    shown = (medium for medium, own in _OWN_KEYS.items() if any(key in keys for key in own))
    return next(iter(labelled or shown), "")


def _named_year(name: str) -> int | None:
    years = map(int, _YEAR.findall(name))
    return next((year for year in years if EDITIONS.get(year) is LATER_TASKS), None)


def _post(path: Path, row: Row, medium: str) -> Row:
    try:
        return {**row, **gold_cells(answers_in(row, medium), medium)}
    except ValueError as error:
        raise ExistError(f"{path}, id {row.get('id_EXIST')}: {error}") from error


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
    if not (name := named_task(path)[0]):
        raise ExistError(f"{path} does not show its task. Start its name with task1, 2 or 3.")
    return name
