"""A sheet that a person has labelled, perhaps only in part and for some of its tasks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import Record, Table
from exist_ensemble.data.files.table import Source, read_table
from exist_ensemble.data.labels.columns import label_set, read_labels
from exist_ensemble.data.labels.spellings import with_task_labels, yes_or_no
from exist_ensemble.progress import log
from exist_ensemble.tasks import Task
from exist_ensemble.taxonomies import label_key, labels_of, split_labels, taxonomy_of

MOST_LABELS = 50
MODELS_ANSWER = "model's answer"


@dataclass(frozen=True)
class TypedRow:
    id: str
    record: Record
    labels: Mapping[str, frozenset[str]]
    """For the tasks that it answers, in their own spelling."""


def open_typed(source: Source, names: Sequence[str], key: str, reading: ReadOptions) -> Table:
    """It needs the `key` column. `names` are those of the tasks that it may have."""
    table = read_table(source, (key, *names), reading)
    table.require(key)
    return table


def typed_rows(table: Table, tasks: Sequence[Task], wanted: Task | None = None) -> list[TypedRow]:
    """A parent's "no" answers its children, and a child's answer settles an empty parent.

    The table needs the `wanted` task's column, or else any task's.
    """
    present = [task for task in tasks if task.name in table.columns]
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


def task_in(name: str, cells: Sequence[str]) -> Task:
    """As a column's filled cells show it. A label has its commonest spelling."""
    common = [cell for cell, _ in Counter(cell.strip() for cell in cells).most_common()]
    keys = {label_key(cell).removesuffix(".0") for cell in common}
    if keys <= {"no", "yes", *yes_or_no(plain := Task(name, ("no", "yes")))}:
        return plain
    # A label may have a comma of its own, but then its parts are not labels too.
    parts = [part for cell in common for part in split_labels(cell)]
    sets = (own for own in map(split_labels, common) if len(own) > 1)
    is_set = any(label_key(part) in keys for own in sets for part in own)
    labels = sorted(labels_of(taxonomy_of(parts if is_set else common)), key=str.casefold)
    task = Task(name, tuple(labels), multi_label=is_set)
    is_reversed = yes_or_no(task).get("false") == labels[-1]
    return replace(task, classes=task.classes[::-1]) if is_reversed else task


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
