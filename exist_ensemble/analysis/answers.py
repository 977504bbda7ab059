"""A table that `predict` wrote, read a row at a time. It says itself what its tasks are."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from exist_ensemble.data.files.columns import ReadOptions, plain
from exist_ensemble.data.files.records import Record, Table
from exist_ensemble.data.files.table import open_table
from exist_ensemble.data.spellings import yes_or_no
from exist_ensemble.errors import ExistError, expected, listed
from exist_ensemble.progress import log
from exist_ensemble.tasks import Parent, Task
from exist_ensemble.taxonomies import label_key, split_labels

KEEP_COLUMNS = "To carry a column into the answers, predict with --keep-columns."

_SCORES = "_scores"
_FIRST_ROWS = 2000  # which show the tasks' labels and how they hang together
_MOST_LABELS = 100


@dataclass(frozen=True)
class AnswerFile:
    table: Table
    tasks: Sequence[Task]
    """In the file's order, so that a parent comes before its children."""
    task: Task
    """The one that was asked about."""
    has_scores: bool
    is_narrowed: bool
    """Whether --where leaves rows out. What is left of a random sample is one of the rest."""

    @property
    def children(self) -> list[Task]:
        return [task for task in self.tasks if task.parent and task.parent.task == self.task.name]

    def column(self, name: str, option: str) -> str:
        """The table's own word for a header that the user typed."""
        columns = {plain(header): column for header, column in self.table.headers.items()}
        if plain(name) not in columns:
            raise ExistError(
                f"{self.table.path} has no column {name!r} for {option}. "
                f"{expected(name, self.table.headers)} {KEEP_COLUMNS}"
            )
        return columns[plain(name)]

    def answered(self) -> Iterator[tuple[str, Record]]:
        """Each row after its id, but for those that `predict` could not answer."""
        return (pair for pair in self.table.identified() if not pair[1].cells["unanswered"])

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
            given = _given_scores(record, task.name, task.labels)
            scores = [_number(given[label]) for label in task.labels]
            if all(0 <= score <= 1 for score in scores):
                return scores
        raise ExistError(
            f"{record.origin}: {task.name}{_SCORES} should give a number from 0 to 1 for each of "
            f"{listed(task.labels)}, as `predict` wrote it."
        )


def open_answers(path: Path, task: str | None, reading: ReadOptions) -> AnswerFile:
    """Without a `task`, it is the file's first."""
    known = ("id", "language", *([plain(task)] if task else ()))
    table = open_table(path, known, replace(reading, exports=False))
    table.require("id")
    first = list(islice((r for r in table.records if not r.cells["unanswered"]), _FIRST_ROWS))
    if not first:
        raise ExistError(f"{path} has no row with an answer.")
    scored = [n for n in table.columns if any(_is_score(c, n) for c in table.columns)]
    tasks = [_scored_task(table, first, name) for name in scored]
    tasks = tasks or [_labelled_task(table, task and plain(task))]
    tasks = [tasks[0], *(_under(tasks[0], each, first) for each in tasks[1:])]
    by_name = {each.name: each for each in tasks}
    if task and plain(task) not in by_name:
        raise ExistError(f"{path} has no answers to the task {task!r}. {expected(task, by_name)}")
    asked = by_name[plain(task)] if task else tasks[0]
    return AnswerFile(table, tasks, asked, bool(scored), bool(reading.where))


def reported(task: Task) -> range:
    """The places of the labels that are worth a share of their own, which "no" is not."""
    is_binary = len(task.labels) == 2 and not task.multi_label
    return range(1 if is_binary else task.first_class, len(task.labels))


def _is_score(column: str, task: str) -> bool:
    return column.partition(".")[0] == task + _SCORES


def _scored_task(table: Table, first: Sequence[Record], name: str) -> Task:
    labels = [h.partition(".")[2] for h, column in table.headers.items() if _is_score(column, name)]
    try:
        labels = labels if all(labels) else [*_given_scores(first[0], name, ())]
        rows = [_given_scores(record, name, labels) for record in first]
        totals = [sum(_number(row[label]) for label in labels) for row in rows]
    except (ValueError, TypeError, KeyError):
        totals = []  # `scores` names the row
    if len(labels) < 2 and not totals:
        raise ExistError(f"{first[0].origin}: {name}{_SCORES} should have a score for each label.")
    return _ordered(Task(name, tuple(labels), multi_label=any(abs(t - 1) > 0.1 for t in totals)))


def _labelled_task(table: Table, name: str | None) -> Task:
    """Without scores, nothing marks a column as a task or lists its labels."""
    name = name or next((usual for usual in ("sexist", "task1") if usual in table.columns), "")
    if name not in table.columns:
        raise ExistError(
            f"{table.path} should be a table that `predict` wrote, but has no scores among "
            f"{listed(table.headers)}. Predict first, or name the column of answers with --task."
        )
    labels: dict[str, str] = {}
    multi_label = False
    for record in table.records:
        names = split_labels(record.cells[name])
        labels |= {label_key(each): each for each in names if label_key(each) not in labels}
        multi_label |= len(names) > 1
        if len(labels) > _MOST_LABELS:
            raise ExistError(f"{table.path} has over {_MOST_LABELS} labels in {name!r}.")
    if len(labels) < 2:
        raise ExistError(
            f"{table.path} has no scores, and {name!r} is {listed(labels)} throughout, so the "
            "other labels are unknown. Predict again without --labels-only."
        )
    log.warning(f"{table.path} has no scores. They would give narrower intervals.")
    return _ordered(Task(name, tuple(sorted(labels.values())), multi_label=multi_label))


def _ordered(task: Task) -> Task:
    """Of two labels, the negation comes first."""
    no = yes_or_no(task).get("false")
    return replace(task, classes=task.classes[::-1]) if no == task.classes[-1] else task


def _under(top: Task, task: Task, first: Sequence[Record]) -> Task:
    """As a child, if it has one answer whenever the first task says no, and only then."""
    if top.multi_label or len(top.labels) != 2:
        return task
    no, otherwise = label_key(top.labels[0]), label_key(task.labels[0])
    pairs = {tuple(label_key(r.cells[t.name].strip()) for t in (top, task)) for r in first}
    if all((above == no) == (own == otherwise) for above, own in pairs):
        parent = Parent(top.name, top.labels[1], task.labels[0])
        return replace(task, classes=task.labels[1:], parent=parent)
    return task


def _given_scores(record: Record, task: str, labels: Sequence[str]) -> Mapping[str, object]:
    raw = record.cells.raw
    if (whole := raw.get(task + _SCORES)) is None:
        return {label: raw[_score_column(task, label)] for label in labels}
    return {**(json.loads(whole) if isinstance(whole, str) else whole)}  # type: ignore[dict-item]


@lru_cache(1024)
def _score_column(task: str, label: str) -> str:
    return plain(f"{task}{_SCORES}.{label}")


def _number(value: object) -> float:
    return value if isinstance(value, float) else float(str(value).replace(",", "."))


@lru_cache(4096)
def _flags(cell: str, labels: tuple[str, ...], multi_label: bool) -> tuple[bool, ...]:
    given = {*map(label_key, split_labels(cell) if multi_label else [cell.strip()])}
    flags = tuple(label_key(label) in given for label in labels)
    if sum(flags) < len(given):
        raise ValueError
    return flags
