"""The submission files of EXIST from 2023 on: JSON, with hard and soft labels."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from exist_ensemble.data.labels.annotations import task_number
from exist_ensemble.data.posts import Post
from exist_ensemble.errors import ExistError
from exist_ensemble.prediction import Prediction, named
from exist_ensemble.tasks import Task, tasks_on

_LARGEST_SUM = 1.001

ByKind = dict[str, dict[str, Any]]
"""A task's `hard` and `soft` labels, by id."""


def write_files(
    draft_of: Callable[[str], Path],
    year: int,
    medium: str,
    names: Collection[str],
    answered: Iterable[tuple[Post, Prediction]],
) -> None:
    """Those of the tasks with these `names`. Nothing is written unless every answer is valid."""
    tasks: dict[str, ByKind] = {}
    for post, prediction in answered:
        for name in names:
            hard = prediction.labels[name]
            soft = {label: round(score, 6) for label, score in prediction.scores[name].items()}
            if fault := _fault(
                tasks_on(medium)[name], named(hard), soft, prediction.labels["task1"]
            ):
                raise ExistError(
                    f"{post.origin}: its {name} answer {fault}, so the organisers would refuse the "
                    "submission. The run may be damaged; train it again."
                )
            own = tasks.setdefault(name, {"hard": {}, "soft": {}})
            own["hard"][post.id], own["soft"][post.id] = hard, soft
    for name, own in tasks.items():
        for start, content in _files(year, f"task{task_number(name, medium, year)}", own).items():
            draft_of(start).write_text(json.dumps(content) + "\n")


def _files(year: int, task: str, own: ByKind) -> dict[str, object]:
    """By the start of their names."""
    if year == 2023:
        return {task: {i: {f"{kind}_label": own[kind][i] for kind in own} for i in own["hard"]}}
    test_case = f"EXIST{min(year, 2025)}"  # which 2026's entrants kept
    return {
        f"{task}_{kind}": [
            {"test_case": test_case, "id": id_, "value": value} for id_, value in values.items()
        ]
        for kind, values in own.items()
    }


def _fault(task: Task, hard: list[str], soft: Mapping[str, float], task1: str) -> str:
    """What breaks the rules of the organisers' validator, or their hierarchy."""
    if not hard or not {*hard} <= {*task.labels} or soft.keys() != {*task.labels}:
        return "does not have the task's labels"
    if not all(0 <= score <= 1 for score in soft.values()):
        return "has a score that is not from 0 to 1"
    if not task.multi_label and sum(soft.values()) > _LARGEST_SUM:
        return "has scores that sum to more than 1"
    if {label == "NO" for label in hard} != {task1 == "NO"}:
        return "contradicts its task1 answer"
    return ""
