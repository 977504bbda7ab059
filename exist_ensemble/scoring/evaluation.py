"""Score predictions against a gold file, matching rows by id."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.data.labels import label_names, read_label_sets, read_labels
from exist_ensemble.data.language import language_code
from exist_ensemble.data.records import Table
from exist_ensemble.data.table import read_table
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.scoring import metrics
from exist_ensemble.submission.exist2021 import is_submission, read_submission
from exist_ensemble.tasks import TASK_NAMES, TASKS
from exist_ensemble.taxonomies import TAXONOMIES, Taxonomy, label_key, labels_of, taxonomy_of


def evaluate(
    predictions: str | Path, gold: str | Path, *, breakdown: bool = False
) -> dict[str, dict[str, Any]]:
    """`{task: {metric: value}}` for each task that both files label.

    `predictions` is a table, or a submission's folder, zip or single file. With `breakdown`,
    each task also has `rows`, `by_language` and `by_class`.
    """
    predicted, truth = task_tables(predictions), task_tables(gold)
    shared = [name for name in predicted if name in truth]
    if not shared:
        raise ExistError(
            f"{predictions} predicts {listed(predicted)}, but {gold} labels {listed(truth)}. "
            "Give a gold file with the predicted tasks' columns."
        )
    return {name: _score(name, predicted[name], truth[name], breakdown) for name in shared}


def task_tables(file: str | Path) -> Mapping[str, Table]:
    """The table that holds each task's labels, for the tasks that a file or submission has."""
    path = Path(file).expanduser()
    if is_submission(path):
        return read_submission(path)
    table = read_table(path, ("id", "language", *TASK_NAMES))
    if not {*TASK_NAMES} & {*table.columns}:
        raise ExistError(
            f"{path} has no 'task1' column, and no 'task2' or 'labels' either; its columns are "
            f"{listed(table.columns)}. Give a file with labels."
        )
    return {name: table for name in TASK_NAMES if name in table.columns}


def aligned(
    name: str, predictions: Table, gold: Table
) -> tuple[Sequence[str], NDArray[Any], NDArray[Any]]:
    """A task's labels, its gold answers, and the predicted ones in the gold's order."""
    if name in TASKS:
        labels = TASKS[name].labels
        truth, predicted = (np.array(read_labels(t, TASKS[name])) for t in (gold, predictions))
    else:
        taxonomy = _taxonomy(label_names(predictions), label_names(gold))
        labels = labels_of(taxonomy)
        truth, predicted = (
            np.array(
                [[label in row for label in labels] for row in read_label_sets(t, taxonomy)], bool
            )
            for t in (gold, predictions)
        )
    return labels, truth, predicted[_gold_order(predictions, gold)]


def _score(name: str, predictions: Table, gold: Table, breakdown: bool) -> dict[str, Any]:
    labels, truth, predicted = aligned(name, predictions, gold)
    overall: Callable[..., dict[str, Any]]
    by_class: Callable[..., object]
    if name in TASKS:
        overall, by_class = partial(metrics.overall, labels=labels), metrics.by_class
    else:
        overall, by_class = metrics.of_label_sets, metrics.by_label
    scores: dict[str, Any] = overall(truth, predicted)
    if breakdown:
        languages = [language_code(record.cells.get("language", "")) for record in gold.records]
        groups = {each: np.array(languages) == each for each in sorted({*languages} - {""})}
        scores["rows"] = len(truth)
        scores["by_language"] = {
            language: {**overall(truth[rows], predicted[rows]), "rows": int(rows.sum())}
            for language, rows in groups.items()
        }
        scores["by_class"] = by_class(truth, predicted, labels)
    return scores


def _taxonomy(predicted: list[str], gold: list[str]) -> Taxonomy:
    """A bundled taxonomy if the files use one, so that its merges and spelling checks apply."""

    def known(names: list[str], taxonomy: Taxonomy) -> int:
        keys = {*map(label_key, taxonomy)}
        return sum(label_key(name) in keys for name in names)

    closest = max(TAXONOMIES.values(), key=partial(known, [*predicted, *gold]))
    if known(predicted, closest) == len(predicted) and known(gold, closest) > len(gold) / 2:
        return closest
    return taxonomy_of([*sorted(gold), *sorted(predicted)])


def _gold_order(predictions: Table, gold: Table) -> list[int]:
    """For each gold row, the predicted row with its id."""
    rows = {id_: row for row, id_ in enumerate(predictions.ids())}
    ids = gold.ids()
    missing = [id_ for id_ in ids if id_ not in rows]
    extra = sorted(rows.keys() - set(ids))
    if missing or extra:
        raise ExistError(
            f"{predictions.path} should have the same ids as {gold.path}. Missing: "
            f"{listed(missing, most=3)}. Extra: {listed(extra, most=3)}. Predict on the gold "
            "file's posts, and check that no spreadsheet dropped the ids' leading zeros."
        )
    return [rows[id_] for id_ in ids]
