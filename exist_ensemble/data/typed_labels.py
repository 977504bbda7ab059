"""A sheet that a person has labelled, perhaps only in part and for some of its tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import Record
from exist_ensemble.data.files.table import open_table
from exist_ensemble.data.labels import label_set, read_labels
from exist_ensemble.data.spellings import with_task_labels
from exist_ensemble.progress import log
from exist_ensemble.tasks import Task


@dataclass(frozen=True)
class TypedRow:
    id: str
    record: Record
    labels: Mapping[str, frozenset[str]]
    """For the tasks that it answers, in their own spelling."""


def read_typed(
    path: Path, tasks: Sequence[Task], key: str, reading: ReadOptions, wanted: Task | None = None
) -> list[TypedRow]:
    """A parent's "no" answers its children, and a child's answer settles an empty parent.

    The file needs the `key` column, and the `wanted` task's or else any task's.
    """
    table = open_table(path, (key, *(task.name for task in tasks)), reading)
    present = [task for task in tasks if task.name in table.columns]
    table.require(key)
    table.require((wanted or (present or tasks)[0]).name)
    table = replace(table, columns=[*dict.fromkeys([*table.columns, *(t.name for t in tasks)])])
    table = with_task_labels(table, tasks)
    # A gated task has no label for the posts that it is not about, so none is filled in.
    ungated = (t if t.first_class else replace(t, parent=None) for t in tasks)
    columns = {task: read_labels(table, task) for task in ungated}
    rows, contradicted = [], []
    for place, (id_, record) in enumerate(table.identified()):
        labels = {t.name: frozenset(label_set(t, own[place])) for t, own in columns.items()}
        agreed = [_reconcile(labels, task, tasks) for task in tasks]
        if not all(agreed):
            contradicted.append(record.origin)
        rows.append(TypedRow(id_, record, {name: own for name, own in labels.items() if own}))
    if contradicted:
        log.warning(
            f"{contradicted[0]}: a category contradicts the answer above it, which stands. That "
            f"is so in {len(contradicted):,} of {len(rows):,} rows."
        )
    return rows


def _reconcile(labels: dict[str, frozenset[str]], task: Task, tasks: Sequence[Task]) -> bool:
    """Make a row's labels for `task` and its parent agree. Returns whether they did already."""
    above = next((t for t in tasks if task.parent and t.name == task.parent.task), None)
    if not (task.parent and above and (own := labels[task.name])):
        return True
    applies, ruled_out = {task.parent.label}, frozenset({task.parent.otherwise} - {""})
    if not labels[above.name] and own == ruled_out and len(above.labels) == 2:
        labels[above.name] = frozenset(above.labels) - applies
    if labels[above.name] and (labels[above.name] == applies) == (own == ruled_out):
        labels[task.name] = frozenset() if own == ruled_out else ruled_out
        return False
    return True
