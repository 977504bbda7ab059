"""Labels as a file writes them, in their tasks' own words."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from exist_ensemble.data.files.exports import ANNOTATED
from exist_ensemble.data.files.records import OnDisk, Record, Table
from exist_ensemble.tasks import Task
from exist_ensemble.taxonomies import label_key, split_labels

_YES = ("1", "yes", "y", "true", "sí", "si", "verdadero", "accept")
_NO = ("0", "no", "n", "false", "falso", "reject")
_NEGATIONS = ("non-", "not-", "no-")


def with_mapped_labels(
    table: Table, columns: Collection[str], label_map: Mapping[str, Mapping[str, str]]
) -> Table:
    """Each of these columns' values as the user's map names it."""
    maps = {name: {_key(str(k)): v for k, v in label_map.get(name, {}).items()} for name in columns}

    def mapped(cell: str, labels: Mapping[str, str]) -> str:
        if cell.startswith("{"):  # as Label Studio's CSV has several choices
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                cell = ",".join(json.loads(cell)["choices"])
        names = split_labels(cell) if labels else []
        if _key(cell) in labels or labels.keys().isdisjoint(map(_key, names)):
            return labels.get(_key(cell), cell)
        return ",".join(labels.get(_key(name), name) for name in names)

    return _changed(table, lambda row: {n: mapped(row.cells[n], maps[n]) for n in columns})


def with_task_labels(table: Table, tasks: Iterable[Task]) -> Table:
    """A yes or a no as its task's label, and an empty cell as a finer task's label settles it."""
    present = [task for task in tasks if task.name in table.columns]
    words = {task.name: yes_or_no(task) for task in present}
    # The organisers settle each task by its own votes.
    finest_first = [] if table.edition else [*reversed(present)]

    def changes(record: Record) -> dict[str, str]:
        cells = {n: words[n].get(_key(record.cells[n]), record.cells[n]) for n in words}
        for task in finest_first:
            keys = [*map(label_key, task.classes)]
            names = split_labels(cells[task.name]) if task.multi_label else [cells[task.name]]
            if not names or (key := label_key(names[0].strip())) not in keys:
                continue
            if task.refines and not cells.get(task.refines.task, "-").strip():
                cells[task.refines.task] = task.refines.within[keys.index(key)]
            if task.parent and not cells.get(task.parent.task, "-").strip():
                cells[task.parent.task] = task.parent.label
        return cells

    changed = _changed(table, changes)
    return replace(changed, records=list(changed.records))


def is_annotated(record: Record, tasks: Iterable[str]) -> bool:
    """False for a row of a labelling tool's export that was skipped, rejected or disputed."""
    return record.given.get(ANNOTATED) is not False or any(record.cells[name] for name in tasks)


def yes_or_no(task: Task) -> dict[str, str]:
    """The other words for its two labels, if one of them is a negation."""
    keys = {label_key(label): label for label in task.labels}
    negative = [key for key in keys if key in _NO or key.startswith(_NEGATIONS)]
    if task.multi_label or len(keys) != 2 or len(negative) != 1:
        return {}
    [positive] = keys.keys() - {*negative}
    names = {label_key(task.name), positive}
    names |= {"sexist", "sexista"} if names & {"task1", "sexist"} else set()
    words = dict.fromkeys([*_YES, *names], keys[positive])
    negated = [start + name for name in names for start in (*_NEGATIONS, "non")]
    words |= dict.fromkeys([*_NO, *negated], keys[negative[0]])
    return {word: label for word, label in words.items() if word not in keys}


def _key(cell: str) -> str:
    return re.sub(r"(?<=\d)[.,]0$", "", label_key(cell.strip()))  # pandas writes 1.0 beside a gap


def _changed(table: Table, changes: Callable[[Record], Mapping[str, str]]) -> Table:
    return replace(table, records=OnDisk(lambda: (r.with_cells(changes(r)) for r in table.records)))
