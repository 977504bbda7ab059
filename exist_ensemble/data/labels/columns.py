"""A table's label columns, checked against their tasks."""

import json
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.data.files.records import Record, Table
from exist_ensemble.data.labels.spellings import yes_or_no
from exist_ensemble.errors import ExistError, expected, listed
from exist_ensemble.tasks import TASKS, Task
from exist_ensemble.taxonomies import label_key, spellings_of, split_labels


def spelled(record: Record, column: str) -> str:
    """A label cell in the 2021 tasks' spelling: `Non sexist ` is `non-sexist`."""
    return re.sub(r"[\s_]+", "-", record.cells.get(column, "").strip().lower())


def read_labels(table: Table, task: Task, advice: str = "") -> list[str]:
    """Each row's label, or its labels with commas between them.

    A cell may be left empty where its parent's cell decides it. Elsewhere an empty cell means
    that the post has no hard label for this task.
    """
    if task in TASKS.values() or not has_scores(table, task.name):
        table.require(task.name)
    spellings = spellings_of(task.labels)
    labels = []
    for record in table.records:
        cell = record.cells.get(task.name, "").strip()
        names = split_labels(cell) if task.multi_label else [cell] * bool(cell)
        if not cell and task.parent and task.parent.otherwise and _is_ruled_out(record, task):
            names = [task.parent.otherwise]
        for name in (name for name in names if label_key(name) not in spellings):
            choices = expected(name if task.multi_label else label_key(name), task.labels)
            raise ExistError(
                f"{record.origin}: unknown {task.name} label {listed([name])}. {choices} To map "
                f"it, add --label {task.name}.VALUE=LABEL.{advice}"
            )
        chosen = {spellings[label_key(name)] for name in names}
        labels.append(",".join(label for label in task.labels if label in chosen))
    return labels


def has_scores(table: Table, name: str) -> bool:
    return any(column.partition("_scores")[:2] == (name, "_scores") for column in table.columns)


def read_scores(table: Table, task: Task) -> list[list[float] | None]:
    """Each row's soft labels in the task's order, from one JSON cell or a column for each."""
    column, keys = f"{task.name}_scores", [label_key(label) for label in task.labels]
    words = yes_or_no(task)
    rows: list[list[float] | None] = []
    for record in table.records:
        spread = (name for name in record.cells if name.startswith(f"{column}."))
        cells = {name[len(column) + 1 :]: record.cells[name] for name in spread}
        try:
            given = json.loads(record.cells[column]) if record.cells.get(column) else cells
            # A spreadsheet in Spanish writes 0,5.
            shares = {
                label_key(words.get(label_key(name), name)): float(str(p).replace(",", "."))
                for name, p in given.items()
                if p != ""
            }
            if not (shares.keys() <= {*keys} and all(0 <= p <= 1 for p in shares.values())):
                raise ValueError
        except (ValueError, AttributeError, RecursionError) as error:
            found = listed([record.cells.get(column) or str(cells)])
            raise ExistError(
                f"{record.origin}: {column} should give a number from 0 to 1 for "
                f"each of {listed(task.labels)}, found {found}."
            ) from error
        rows.append([shares.get(key, 0) for key in keys] if shares else None)
    return rows


def check_hierarchy(table: Table, task: Task) -> None:
    """Refuse a row whose label contradicts that of the task above it."""
    within = dict(zip(task.classes, task.refines.within, strict=True)) if task.refines else {}
    for record, label in zip(table.records, read_labels(table, task), strict=True):
        above = ""
        if label and (parent := task.parent) and record.cells.get(parent.task, "").strip():
            others = {name == parent.otherwise for name in label_set(task, label)}
            above = parent.task if others != {_is_ruled_out(record, task)} else ""
        if task.refines and label in within and not above:
            coarse = label_key(record.cells.get(task.refines.task, "").strip())
            above = task.refines.task if coarse not in ("", label_key(within[label])) else ""
        if above:
            raise ExistError(
                f"{record.origin}: {task.name} is {label!r}, but {above} is "
                f"{record.cells[above].strip()!r}. Correct one of them."
            )


def label_set(task: Task, label: str) -> list[str]:
    """The labels in one of `read_labels`' answers."""
    return (label.split(",") if task.multi_label else [label]) if label else []


def numbered(task: Task, labels: Sequence[str]) -> NDArray[np.intp]:
    """Each label's place among the task's, or -1 for none. A set is a 0 or 1 for each label."""
    if task.multi_label:
        return np.array([np.isin(task.labels, label_set(task, each)) for each in labels], np.intp)
    return np.array([task.labels.index(label) if label else -1 for label in labels], np.intp)


def label_names(table: Table, column: str) -> list[str]:
    """Every spelling in a column of label sets, in order of appearance."""
    table.require(column)
    cells = (record.cells[column] for record in table.records)
    return list(dict.fromkeys(name for cell in cells for name in split_labels(cell)))


def _is_ruled_out(record: Record, task: Task) -> bool:
    assert task.parent
    cell = label_key(record.cells.get(task.parent.task, "").strip())
    return cell not in ("", label_key(task.parent.label))
