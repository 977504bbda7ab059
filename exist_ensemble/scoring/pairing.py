"""Read a file of predictions beside a gold file: find their tasks, and match their rows by id."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from exist_ensemble.data.answer_files import is_answer_files, read_answer_files
from exist_ensemble.data.columns import Layout
from exist_ensemble.data.labels import (
    has_scores,
    label_names,
    label_set,
    read_label_sets,
    read_labels,
    read_scores,
)
from exist_ensemble.data.language import language_code
from exist_ensemble.data.records import Table
from exist_ensemble.data.table import AS_FOUND, Source, path_of, read_table
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.scoring.aligned import AlignedLabels, Labels
from exist_ensemble.tasks import FINEGRAINED, LATER_TASKS, TASKS, Task
from exist_ensemble.taxonomies import TAXONOMIES, Taxonomy, label_key, labels_of, taxonomy_of

_USUAL = (*LATER_TASKS, FINEGRAINED)


@dataclass(frozen=True)
class Pair:
    aligned: AlignedLabels
    languages: Sequence[str]
    """Each of its rows', where the gold says."""


def task_tables(
    source: Source,
    more: Collection[str] = (),
    layout: Layout = AS_FOUND,
    ids: Collection[str] | None = None,
    run_number: int | None = None,
) -> Mapping[str, Table]:
    """The table that holds each task's labels: EXIST's, those with scores, and `more`."""
    if (path := path_of(source)) and is_answer_files(path):
        return read_answer_files(path, ids, run_number)
    table = read_table(source, ("id", "language", *_USUAL, *more), layout)
    scored = (column.partition("_scores")[0] for column in table.columns if "_scores" in column)
    names = dict.fromkeys([*more, *_USUAL, *scored])
    if not (found := [n for n in names if n in table.columns or has_scores(table, n)]):
        raise ExistError(
            f"{table.path} has no 'task1' column, and no 'task2' or 'labels' either; its columns "
            f"are {listed(table.columns)}. Give a file with labels, or for tasks of your own, "
            "their --recipe."
        )
    return dict.fromkeys(found, table)


def pair_up(
    predicted: Mapping[str, Table], gold: Source, declared: Mapping[str, Task], layout: Layout
) -> dict[str, Pair]:
    """For each task that both sides label."""
    first = next(iter(predicted.values()))
    truth = task_tables(gold, [*predicted], layout, {*first.ids()})
    tasks = {**(LATER_TASKS if _is_later(truth) else TASKS), **declared}
    tasks |= {
        name: task
        for name in predicted.keys() & truth.keys() - {*tasks, FINEGRAINED}
        if (task := _task_of_scores(name, predicted[name]))
    }
    if not (shared := [n for n in predicted if n in truth and n in (*tasks, FINEGRAINED)]):
        raise ExistError(
            f"{first.path} predicts {listed(predicted)}, but {next(iter(truth.values())).path} "
            f"labels {listed(truth)}. Give a gold file with the predicted tasks' columns, and "
            "for tasks of your own, their --recipe."
        )
    pairs = {}
    for name in shared:
        tables = truth[name], predicted[name]
        if name == FINEGRAINED:
            task, (right, said) = _finegrained(*tables)
        else:
            task = tasks[name]
            right, said = (labels_in(table, task) for table in tables)
        # The organisers' gold files leave some posts out, and so does a choice of rows.
        order = _gold_order(*tables, may_have_more=bool(truth[name].edition or layout.where))
        left_out = sorted({*range(len(said.hard))} - {*order}) if not layout.where else []
        aligned = AlignedLabels(
            task, right[[*range(len(order)), *[-1] * len(left_out)]], said[order + left_out]
        )
        _check_complete(aligned, predicted[name])
        languages = [language_code(r.cells.get("language", "")) for r in truth[name].records]
        pairs[name] = Pair(aligned, languages + [""] * len(left_out))
    return pairs


def labels_in(table: Table, task: Task) -> Labels:
    labels = Labels.of_sets(
        task.labels, (label_set(task, each) for each in read_labels(table, task))
    )
    if task in TASKS.values():  # which are scored on hard labels alone
        return labels
    soft = [row or [0] * len(task.labels) for row in read_scores(table, task)]
    return Labels(labels.hard, np.array(soft, np.float64))


def _is_later(gold: Mapping[str, Table]) -> bool:
    """Whether the gold has the tasks of 2023 on, even as a table of the user's own."""
    if any(table.edition for table in gold.values()):
        return True
    cells = (r.cells.get(name, "") for name in TASKS if name in gold for r in gold[name].records)
    return {cell.strip().upper() for cell in cells} <= {
        *(label for task in LATER_TASKS.values() for label in task.labels),
        "",
    }


def _task_of_scores(name: str, predictions: Table) -> Task | None:
    """A task that no recipe describes has the labels that the predictions score."""
    first, column = next(iter(predictions.records)), f"{name}_scores"
    spread = [key.partition(".")[2] for key in first.given if key.lower().startswith(f"{column}.")]
    try:
        task = Task(name, tuple(spread or json.loads(first.cells[column])))
    except (KeyError, ValueError, TypeError):
        return None
    is_a_choice = all(abs(sum(row or [1]) - 1) < 0.01 for row in read_scores(predictions, task))
    return Task(name, task.classes, multi_label=not is_a_choice)


def _finegrained(gold: Table, predictions: Table) -> tuple[Task, list[Labels]]:
    taxonomy = _taxonomy(label_names(predictions), label_names(gold))
    labels = labels_of(taxonomy)
    sides = [Labels.of_sets(labels, read_label_sets(t, taxonomy)) for t in (gold, predictions)]
    return Task(FINEGRAINED, labels, multi_label=True), sides


def _taxonomy(predicted: list[str], gold: list[str]) -> Taxonomy:
    """A bundled taxonomy if the files use one, so that its merges and spelling checks apply."""

    def known(names: list[str], taxonomy: Taxonomy) -> int:
        keys = {*map(label_key, taxonomy)}
        return sum(label_key(name) in keys for name in names)

    closest = max(TAXONOMIES.values(), key=partial(known, [*predicted, *gold]))
    if known(predicted, closest) == len(predicted) and known(gold, closest) > len(gold) / 2:
        return closest
    return taxonomy_of([*sorted(gold), *sorted(predicted)])


def _gold_order(gold: Table, predictions: Table, may_have_more: bool) -> list[int]:
    """For each gold row, the predicted row with its id."""
    rows = {id_: row for row, id_ in enumerate(predictions.ids())}
    ids = gold.ids()
    missing = [id_ for id_ in ids if id_ not in rows]
    extra = [] if may_have_more else sorted(rows.keys() - set(ids))
    if missing or extra:
        raise ExistError(
            f"{predictions.path} should have the same ids as {gold.path}. Missing: "
            f"{listed(missing, most=3)}. Extra: {listed(extra, most=3)}. Predict on the gold "
            "file's posts, and check that no spreadsheet dropped the ids' leading zeros."
        )
    return [rows[id_] for id_ in ids]


def _check_complete(aligned: AlignedLabels, predictions: Table) -> None:
    """Refuse predictions that answer some of the gold's posts and not others, or none at all."""
    task, gold, said = aligned.task, aligned.gold, aligned.predicted
    kinds = [("soft", gold.soft > 0, said.soft > 0)]
    if task.first_class or not task.multi_label:
        kinds.append(("hard", gold.hard, said.hard))
    for kind, right, given in kinds:
        if given.any() and (lacking := (right.any(axis=1) & ~given.any(axis=1)).sum()):
            raise ExistError(
                f"{predictions.path} has no {kind} {task.name} label for {lacking} of the gold's "
                "posts. Predict all of them."
            )
    if not aligned.scores(np.arange(len(aligned))):
        raise ExistError(
            f"Of {predictions.path} and its gold, one has hard {task.name} labels only and the "
            "other soft ones. Give files of the same kind."
        )
