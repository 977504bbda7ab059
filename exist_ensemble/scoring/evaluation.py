"""Score predictions against a gold file, matching rows by id."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from exist_ensemble.data.labels import read_labels
from exist_ensemble.data.language import language_code
from exist_ensemble.data.table import Table, read_table
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.scoring import metrics
from exist_ensemble.submission.exist2021 import is_submission, read_submission
from exist_ensemble.tasks import TASKS, Task


def evaluate(
    predictions: str | Path, gold: str | Path, *, breakdown: bool = False
) -> dict[str, dict[str, Any]]:
    """`{task: {metric: value}}` for each task that both files label.

    `predictions` is a table, or a submission's folder, zip or single file. With `breakdown`,
    each task also has `by_language` and `by_class`.
    """
    predicted = _tables(Path(predictions).expanduser())
    truth = _tables(Path(gold).expanduser())
    shared = [name for name in predicted if name in truth]
    if not shared:
        raise ExistError(
            f"{predictions} predicts {listed(predicted)}, but {gold} labels {listed(truth)}. "
            "Give a gold file with the predicted tasks' columns."
        )
    return {name: _score(TASKS[name], predicted[name], truth[name], breakdown) for name in shared}


def _tables(path: Path) -> dict[str, Table]:
    if is_submission(path):
        return read_submission(path)
    table = read_table(path, ("id", "language", *TASKS))
    if not {*TASKS} & {*table.columns}:
        table.require("task1")
    return {name: table for name in TASKS if name in table.columns}


def _score(task: Task, predictions: Table, gold: Table, breakdown: bool) -> dict[str, Any]:
    truth = read_labels(gold, task)
    predicted = _in_gold_order(task, predictions, gold)
    scores: dict[str, Any] = metrics.overall(truth, predicted, task.labels)
    if breakdown:
        languages = [language_code(record.cells.get("language", "")) for record in gold.records]
        scores["by_language"] = {
            language: _on_rows(task, truth, predicted, [each == language for each in languages])
            for language in sorted({*languages} - {""})
        }
        scores["by_class"] = metrics.by_class(truth, predicted, task.labels)
    return scores


def _on_rows(
    task: Task, truth: Sequence[str], predicted: Sequence[str], chosen: Sequence[bool]
) -> dict[str, float]:
    scores = metrics.overall(
        [*compress(truth, chosen)], [*compress(predicted, chosen)], task.labels
    )
    return {**scores, "rows": sum(chosen)}


def _in_gold_order(task: Task, predictions: Table, gold: Table) -> list[str]:
    predicted = dict(zip(predictions.ids(), read_labels(predictions, task), strict=True))
    ids = gold.ids()
    missing = [id_ for id_ in ids if id_ not in predicted]
    extra = sorted(predicted.keys() - set(ids))
    if missing or extra:
        raise ExistError(
            f"{predictions.path} should have the same ids as {gold.path}. Missing: "
            f"{listed(missing, most=3)}. Extra: {listed(extra, most=3)}. Predict on the gold "
            "file's posts, and check that no spreadsheet dropped the ids' leading zeros."
        )
    return [predicted[id_] for id_ in ids]
