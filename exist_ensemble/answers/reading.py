"""A table of answers, from this release or an earlier one, read a row at a time.

Its header gives the tasks and their labels. A CSV has no place to say that a task is multi-label
or under another, so for tasks other than EXIST's the first rows show that.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, islice, takewhile
from typing import Any

from exist_ensemble.answers.schema import (
    DISPLACED,
    LEARNT,
    SCORES,
    UNANSWERED,
    USUAL_TASKS,
    continuation,
    score_column,
)
from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions, plain
from exist_ensemble.data.files.records import OnDisk, Record, Table
from exist_ensemble.data.files.table import Source, open_table
from exist_ensemble.data.labels.spellings import yes_or_no
from exist_ensemble.errors import ExistError, Option, expected, listed
from exist_ensemble.prediction import OTHER_LANGUAGE
from exist_ensemble.tasks import DECLARED, LATER_TASKS, TASKS, VIDEOS, Parent, Task, tasks_on
from exist_ensemble.taxonomies import label_key, split_labels

_FIRST_ROWS = 2000
_MOST_LABELS = 100
_EXISTS_TASKS = (*TASKS.values(), *LATER_TASKS.values(), *tasks_on(VIDEOS).values())


@dataclass(frozen=True)
class AnswerTable:
    table: Table
    tasks: Sequence[Task]
    """A parent comes before its children."""
    has_scores: bool

    @property
    def has_learnt(self) -> bool:
        return {UNANSWERED, LEARNT} <= {*self.table.columns}

    def unanswered(self, record: Record, task: Task | None = None) -> str:
        """Why the row has no answer, or none to this task. Otherwise it is empty."""
        return why_unanswered(record, task.name if task else "")

    def learnt(self, record: Record) -> bool:
        return is_learnt(record)

    def flags(self, record: Record, task: Task) -> tuple[bool, ...]:
        """Whether the model gave each of the task's labels."""
        try:
            return _flags(record.cells[task.name], task.labels, task.multi_label)
        except ValueError as error:
            raise ExistError(
                f"{record.origin}: the answer to {task.name} is {listed([record.cells[task.name]])}"
                f". Expected {listed(task.labels)}, as `predict` wrote it."
            ) from error

    def scores(self, record: Record, task: Task) -> Sequence[float]:
        """A table of labels alone has 0 or 1."""
        if not self.has_scores:
            return self.flags(record, task)
        with suppress(ValueError, TypeError, KeyError):
            scores = _scores(record, task.name, task.labels)
            if all(0 <= score <= 1 for score in scores):
                return scores
        raise ExistError(
            f"{record.origin}: {task.name}{SCORES} should give a number from 0 to 1 for each of "
            f"{listed(task.labels)}, as `predict` wrote it."
        )


def open_answers(
    source: Source, reading: ReadOptions = AS_FOUND, task: str | None = None
) -> AnswerTable:
    """It has the `task`, if one is named."""
    known = ("id", "language", *([plain(task)] if task else ()))
    return answers_in(open_table(source, known, replace(reading, exports=False)), task)


def answers_in(table: Table, task: str | None = None) -> AnswerTable:
    if all(why_unanswered(record) for record in table.records):
        raise ExistError(f"{table.path} has no row with an answer.")
    names, asked = [name for name in task_names(table) if name in table.columns], plain(task or "")
    if {*names} <= {*USUAL_TASKS}:  # a person may have moved the columns
        names.sort(key=USUAL_TASKS.index)
    has_scores = any(_score_headers(table, name) for name in names)
    if asked in {*table.columns} - {*names} and bool(_score_headers(table, asked)) == has_scores:
        names.append(asked)
    if not names:
        raise ExistError(
            f"{table.path} should be a table that `predict` wrote, but has no scores among "
            f"{listed(table.headers)}.",
            "Predict first.",
            Option("name a column of answers", "task", "NAME"),
        )
    if task and asked not in names:
        raise ExistError(
            f"{table.path} has no answers to the task {task!r}.", expected(task, names)
        )
    tasks = list[Task]()
    for name in names:
        is_needed = name == (asked or names[0])
        if found := scored_task(table, name) if has_scores else _task_of_labels(table, name):
            tasks.append(_under(tasks[0], found, table) if tasks else found)
        elif is_needed:
            raise ExistError(
                f"{table.path} does not show the labels of {name!r}.",
                "Predict posts that the task answers, and keep their scores.",
            )
    return AnswerTable(_with_whole_texts(table), tasks, has_scores)


def task_names(table: Table) -> list[str]:
    """The tasks that it answers, in its order. A kept column is never one."""
    columns = [name for name in table.columns if not _is_displaced(name, table)]
    own = [*takewhile(UNANSWERED.__ne__, columns)]
    after = own[own.index("language") + 1 :] if "language" in own else []
    stems = (name.partition(".")[0] for name in (own if after else columns))
    if scored := [stem.removesuffix(SCORES) for stem in stems if stem.endswith(SCORES)]:
        return [*dict.fromkeys(scored)]
    if after and UNANSWERED in columns:
        return after
    # Earlier releases put nothing between the labels and the kept columns.
    first = after[:1] if own[:2] == ["id", "language"] else []
    if first and "text" not in columns:
        return after
    displaced = [name for name in after if first and DISPLACED + name in table.columns]
    return [name for name in columns if name in (*first, *displaced, "sexist", *USUAL_TASKS)]


def why_unanswered(record: Record, task: str = "") -> str:
    cells = record.cells
    if (reason := cells[UNANSWERED]) or not (task and UNANSWERED in cells):
        return reason
    if cells[task]:
        is_withheld = cells[task] == UNANSWERED
    elif scores := [name for name in cells if name.partition(".")[0] == task + SCORES]:
        is_withheld = not any(cells[name] for name in scores)
    else:  # only these tell a null from an empty set
        is_withheld = cells.raw.get(task) is None and record.path.suffix in (".jsonl", ".parquet")
    return OTHER_LANGUAGE * is_withheld


def is_learnt(record: Record) -> bool:
    """A spreadsheet saves a truth value in its own language."""
    is_true = record.cells[LEARNT].strip().lower() in ("true", "verdadero", "1")
    return is_true and UNANSWERED in record.cells


def scored_task(table: Table, name: str) -> Task | None:
    """As its scores show it, if it has any."""
    if not ((headers := _score_headers(table, name)) and (first := _first_rows(table, name))):
        return None
    labels = [header.partition(".")[2] for header in headers]
    try:
        labels = labels if all(labels) else [*_whole_scores(first[0], name)]
        totals = [sum(_scores(record, name, labels)) for record in first]
    except (ValueError, TypeError, KeyError):
        totals = []  # whoever reads the scores names the row
    if len(labels) < 2:
        raise ExistError(f"{first[0].origin}: {name}{SCORES} should have a score for each label.")
    is_set = name in DECLARED or any(abs(total - 1) > 0.05 for total in totals)
    known = (t for t in _EXISTS_TASKS if t.name == name and {*t.labels} == {*labels})
    return next(known, None) or _negation_first(Task(name, tuple(labels), multi_label=is_set))


def _is_displaced(name: str, table: Table) -> bool:
    stem = name.partition(".")[0].removesuffix(SCORES)
    while stem.startswith(DISPLACED):
        if (stem := stem.removeprefix(DISPLACED)) in (*table.columns, *USUAL_TASKS):
            return True
    return False


def _score_headers(table: Table, task: str) -> list[str]:
    return [h for h, name in table.headers.items() if name.partition(".")[0] == task + SCORES]


def _first_rows(table: Table, task: str) -> list[Record]:
    return [*islice((r for r in table.records if not why_unanswered(r, task)), _FIRST_ROWS)]


def _task_of_labels(table: Table, name: str) -> Task | None:
    """Without scores, only the rows list a task's labels."""
    labels, multi_label = dict[str, str](), name in DECLARED
    for record in (record for record in table.records if not why_unanswered(record, name)):
        names = split_labels(record.cells[name])
        labels |= {label_key(each): each for each in names if label_key(each) not in labels}
        multi_label |= len(names) > 1
        if len(labels) > _MOST_LABELS:
            return None
    for known in (*_EXISTS_TASKS, Task(name, ("no", "yes"))):
        if known.name == name and labels and {*labels.values()} <= {*known.labels}:
            return known
    task = Task(name, tuple(sorted(labels.values())), multi_label=multi_label)
    return _negation_first(task) if len(labels) > 1 else None


def _negation_first(task: Task) -> Task:
    no = yes_or_no(task).get("false")
    return replace(task, classes=task.classes[::-1]) if no == task.classes[-1] else task


def _under(top: Task, task: Task, table: Table) -> Task:
    """As a child, if it has one answer whenever the first task says no, and only then."""
    if task.parent or top.multi_label or len(top.labels) != 2:
        return task
    no, labels = label_key(top.labels[0]), {label_key(label): label for label in task.labels}
    first = _first_rows(table, task.name)
    pairs = {tuple(label_key(r.cells[t.name].strip()) for t in (top, task)) for r in first}
    otherwise = next((own for above, own in pairs if above == no), next(iter(labels)))
    if otherwise in labels and all((above == no) == (own == otherwise) for above, own in pairs):
        parent = Parent(top.name, top.labels[1], labels.pop(otherwise))
        return replace(task, classes=tuple(labels.values()), parent=parent)
    return task


def _with_whole_texts(table: Table) -> Table:
    """A sheet has a long post in several cells."""
    header = next((header for header, name in table.headers.items() if name == "text"), "")
    parts = [*takewhile(table.headers.get, (continuation(header, n) for n in count(2)))]

    def records() -> Iterator[Record]:
        for record in table.records:
            rest = "".join(record.cells[table.headers[part]] for part in parts)
            yield record.with_cells({"text": record.cells["text"] + rest})

    return replace(table, records=OnDisk(records)) if parts else table


def _whole_scores(record: Record, task: str) -> Mapping[str, Any]:
    whole: Any = record.cells.raw[task + SCORES]
    return {**(json.loads(whole) if isinstance(whole, str) else whole)}


def _scores(record: Record, task: str, labels: Sequence[str]) -> list[float]:
    raw = record.cells.raw
    if raw.get(task + SCORES) is None:
        values = [raw[_plain_score_column(task, label)] for label in labels]
    else:
        values = [*map(_whole_scores(record, task).__getitem__, labels)]
    # A spreadsheet in Spanish writes 0,5.
    return [v if isinstance(v, float) else float(str(v).replace(",", ".")) for v in values]


@lru_cache(1024)
def _plain_score_column(task: str, label: str) -> str:
    return plain(score_column(task, label))


@lru_cache(4096)
def _flags(cell: str, labels: tuple[str, ...], multi_label: bool) -> tuple[bool, ...]:
    given = {*map(label_key, split_labels(cell) if multi_label else [cell.strip()])}
    flags = tuple(label_key(label) in given for label in labels)
    if sum(flags) < len(given):
        raise ValueError
    return flags
