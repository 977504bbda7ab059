"""`agreement`: several coders' labels for the same posts, and the sheet that settles them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from exist_ensemble.data.files.cells import without_guard
from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions, plain
from exist_ensemble.data.files.records import Record, Table
from exist_ensemble.data.files.rows import POST_COLUMNS
from exist_ensemble.data.labels.draws import COLUMN, DISPUTED
from exist_ensemble.data.labels.spellings import with_task_labels
from exist_ensemble.data.labels.typed import MODELS_ANSWER, MOST_LABELS, open_typed, task_in
from exist_ensemble.errors import ExistError, Option, listed
from exist_ensemble.shares.collection import files_read
from exist_ensemble.shares.gold import is_same_text
from exist_ensemble.shares.reliability import Reliability, reliability
from exist_ensemble.shares.sheet import Sheet, sheet_output
from exist_ensemble.tasks import FINEGRAINED, LATER_TASKS, Task
from exist_ensemble.taxonomies import label_key, split_labels

_USUAL = ("sexist", "category", *LATER_TASKS, FINEGRAINED)
_NOT_TASKS = (*POST_COLUMNS, COLUMN, MODELS_ANSWER, "note", "notes", "coder", "annotator")


@dataclass(frozen=True)
class Agreement:
    tasks: Mapping[str, Reliability]
    disputed: int
    """How many posts have two different labels for any task."""


def measure_agreement(
    files: Sequence[Path],
    names: Sequence[str] = (),
    reading: ReadOptions = AS_FOUND,
    out: str | None = None,
    overwrite: bool = False,
) -> Agreement:
    """Without `names`, the tasks are the columns that the coders filled in."""
    if len({file.resolve() for file in files}) < max(len(files), 2):
        raise ExistError("Agreement needs two or more different files, one from each coder.")
    output = out and sheet_output(out, "sheet of disagreements", overwrite, files_read(*files))
    asked = [*map(plain, names)]
    known = [*dict.fromkeys([*_USUAL, *asked, *reading.label_map])]
    tables = [open_typed(file, known, "id", reading) for file in files]
    posts = _shared_posts(tables)
    tasks = _tasks(tables, posts, asked)
    posts = _shared_posts([with_task_labels(table, tasks) for table in tables])
    found, labels = {}, {}
    for task in tasks:
        own = {id_: [_label(row, task) for row in rows] for id_, rows in posts.items()}
        labels[task.name], numbers = own, {"": -1}
        codes = [[numbers.setdefault(each, len(numbers)) for each in row] for row in own.values()]
        if paired := [row for row in codes if len(row) - row.count(-1) > 1]:
            found[task.name] = reliability(np.array(paired))
    if not found:
        raise ExistError(f"No post has a label in two of {listed(map(str, files))}.")
    disputed = [id_ for id_ in posts if any(len({*own[id_]} - {""}) > 1 for own in labels.values())]
    if output:
        _sheet(files, tasks, {id_: posts[id_] for id_ in disputed}, labels).write(output)
    return Agreement(found, len(disputed))


def _shared_posts(tables: Sequence[Table]) -> dict[str, list[Record | None]]:
    """Each coder's row, for the posts that two or more have."""
    posts: dict[str, list[Record | None]] = {}
    for place, table in enumerate(tables):
        table.count_rows()  # which refuses an id that is used twice
        for id_, record in table.identified():
            rows = posts.setdefault(id_, [None] * len(tables))
            for other in filter(None, rows):
                if not is_same_text(other.cells["text"], record.cells["text"]):
                    raise ExistError(
                        f"{record.origin}: the id {listed([id_])} has another text at "
                        f"{other.origin}, so these are labels for different posts.",
                        "Give each coder a copy of one sample.",
                    )
            rows[place] = record
    if not (shared := {id_: rows for id_, rows in posts.items() if len([*filter(None, rows)]) > 1}):
        raise ExistError("The files have no id in common.", "Give each coder a copy of one sample.")
    return shared


def _tasks(
    tables: Sequence[Table], posts: Mapping[str, Sequence[Record | None]], asked: Sequence[str]
) -> list[Task]:
    """A column that is the same in every file may be a post's forum, and not a coder's work."""
    for table, name in ((table, name) for table in tables for name in asked):
        table.require(name)
    is_sample = all(COLUMN in table.columns for table in tables)
    tasks = []
    for name in asked or dict.fromkeys(c for t in tables for c in t.columns if c not in _NOT_TASKS):
        rows = [
            [r.cells[name].strip() for r in own if r and name in r.cells] for own in posts.values()
        ]
        cells = [cell for row in rows for cell in row if cell]
        is_coded = is_sample or any(len({*row}) > 1 for row in rows)
        if not (cells and (asked or name in _USUAL or is_coded)):
            continue
        task = task_in(name, cells)
        if asked or name in _USUAL or len(task.labels) <= min(MOST_LABELS, len(cells) / 2):
            tasks.append(task)
    if not tasks:
        option = Option("name their column", "task", "NAME")
        raise ExistError(f"{tables[0].path} and the others have no labels to compare.", "", option)
    return tasks


def _label(row: Record | None, task: Task) -> str:
    """In one spelling. A set of labels counts as one."""
    cell = row.cells[task.name].strip() if row else ""
    keys = {*map(label_key, split_labels(cell) if task.multi_label else [cell])}
    return ",".join(label for label in task.labels if label_key(label) in keys)


def _sheet(
    files: Sequence[Path],
    tasks: Sequence[Task],
    posts: Mapping[str, Sequence[Record | None]],
    labels: Mapping[str, Mapping[str, Sequence[str]]],
) -> Sheet:
    is_named = len({file.stem for file in files}) == len(files)
    coders = [file.stem if is_named else str(n) for n, file in enumerate(files, start=1)]
    said = {f"{t.name} by {c}": (t.name, n) for t in tasks for n, c in enumerate(coders)}
    rows = []
    for id_, records in posts.items():
        text = max(record.cells["text"] for record in filter(None, records))
        given = {name: {*own[id_]} - {""} for name, own in labels.items()}
        row = {"id": id_, "text": without_guard(text)}
        row |= {column: labels[name][id_][coder] for column, (name, coder) in said.items()}
        is_open = False  # a category depends on how the task above it is settled
        for name, own in given.items():
            is_open |= len(own) > 1
            row[name] = "" if is_open else "".join(own)
        rows.append(row | {COLUMN: DISPUTED})
    steps = [
        "The coders disagree about each post on the sheet Posts. Choose the label that stands.",
        "Then give `estimate` this file as gold, beside the coders' own.",
    ]
    return Sheet(["id", "text", *said, *labels, COLUMN], rows, tasks, steps)
