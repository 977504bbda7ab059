"""A table's label columns, checked against their tasks."""

import re

from exist_ensemble.data.records import Record, Table
from exist_ensemble.errors import ExistError, expected, listed
from exist_ensemble.tasks import FINEGRAINED, Task
from exist_ensemble.taxonomies import Taxonomy, label_key, split_labels


def spelled(record: Record, column: str) -> str:
    """A label cell in the tasks' spelling: `Non sexist ` is `non-sexist`."""
    return re.sub(r"[\s_]+", "-", record.cells.get(column, "").strip().lower())


def read_labels(table: Table, task: Task) -> list[str]:
    """Each row's label. A task's cell may be left empty where its parent's cell decides it."""
    table.require(task.name)
    labels = []
    for record in table.records:
        label = spelled(record, task.name)
        if not label and task.parent and spelled(record, task.parent.task) == task.parent.otherwise:
            label = task.parent.otherwise
        if label not in task.labels:
            raise ExistError(
                f"{table.path}, line {record.line}: unknown {task.name} label "
                f"{listed([record.cells[task.name]])}. {expected(label, task.labels)}"
            )
        labels.append(label)
    return labels


def check_hierarchy(table: Table, task: Task) -> None:
    """Refuse a row whose label contradicts its parent task's."""
    if not (parent := task.parent):
        return
    for record, label in zip(table.records, read_labels(table, task), strict=True):
        opposite = parent.label if label == parent.otherwise else parent.otherwise
        if spelled(record, parent.task) == opposite:
            raise ExistError(
                f"{table.path}, line {record.line}: {task.name} is {label!r}, but {parent.task} "
                f"is {opposite!r}. Correct one of them."
            )


def label_names(table: Table) -> list[str]:
    """Every spelling in the multi-label column, in order of appearance."""
    table.require(FINEGRAINED)
    cells = (record.cells[FINEGRAINED] for record in table.records)
    return list(dict.fromkeys(name for cell in cells for name in split_labels(cell)))


def read_label_sets(table: Table, taxonomy: Taxonomy, advice: str = "") -> list[frozenset[str]]:
    """Each row's labels, in the taxonomy's spelling."""
    table.require(FINEGRAINED)
    labels = {label_key(name): label for name, label in taxonomy.items()}
    sets = []
    for record in table.records:
        names = split_labels(record.cells[FINEGRAINED])
        for name in names:
            if label_key(name) not in labels:
                raise ExistError(
                    f"{table.path}, line {record.line}: unknown label {listed([name])}. "
                    f"{expected(name, taxonomy)}{advice}"
                )
        sets.append(frozenset(labels[label_key(name)] for name in names))
    return sets
