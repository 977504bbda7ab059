"""A table of answers, with the task and the rows that a study is about."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from exist_ensemble.answers.reading import AnswerTable, open_answers
from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions, plain
from exist_ensemble.data.files.records import Record
from exist_ensemble.data.files.shards import files_of
from exist_ensemble.data.files.table import Source
from exist_ensemble.errors import ExistError, Option, expected
from exist_ensemble.progress import log
from exist_ensemble.tasks import Task

KEEP_COLUMNS = "To carry a column into the answers, predict with --keep-columns."

Where = Mapping[str, Sequence[str]]
"""A post is chosen if it has one of the values in each of the columns."""


@dataclass(frozen=True)
class Collection:
    answers: AnswerTable
    """Every row, chosen or not, since a sample may have been drawn from more of them."""
    task: Task
    where: Where

    @property
    def path(self) -> Path:
        return self.answers.table.path

    @property
    def tasks(self) -> list[Task]:
        """The task, and those under it."""
        under = (t for t in self.answers.tasks if t.parent and t.parent.task == self.task.name)
        return [self.task, *under]

    def column(self, name: str, use: str) -> str:
        """The table's own word for a header that the user typed."""
        headers = self.answers.table.headers
        columns = {plain(header): column for header, column in headers.items()}
        if plain(name) not in columns:
            raise ExistError(
                f"{self.path} has no column {name!r} {use}.",
                f"{expected(name, headers)} {KEEP_COLUMNS}",
            )
        return columns[plain(name)]

    def chooser(self, where: Where) -> Callable[[Record], bool]:
        wanted = [
            (self.column(name, "to choose rows by"), {*map(plain, values)})
            for name, values in where.items()
        ]
        return lambda record: all(plain(record.cells[c]) in values for c, values in wanted)

    def nothing_chosen(self) -> ExistError:
        return ExistError(
            f"{self.path} has no answered post{described(self.where)}.",
            "Correct the choice of rows.",
        )


def open_collection(
    source: Source, task: str | None = None, reading: ReadOptions = AS_FOUND
) -> Collection:
    """Without a `task`, it is the table's first."""
    answers = open_answers(source, replace(reading, where={}), task)
    answers.table.require("id")
    if not answers.has_scores:
        log.warning(f"{answers.table.path} has no scores. They would give narrower intervals.")
    asked = next(each for each in answers.tasks if not task or each.name == plain(task))
    return Collection(answers, asked, reading.where)


def reported(task: Task) -> range:
    """The places of the labels that are worth a share of their own, which "no" is not."""
    return range(1 if is_binary(task) else task.first_class, len(task.labels))


def is_binary(task: Task) -> bool:
    return len(task.labels) == 2 and not task.multi_label


def described(where: Where) -> str:
    """As words to follow "posts"."""
    said = " and ".join(f"{name} is {' or '.join(values)}" for name, values in where.items())
    return f" where {said}" * bool(where)


def as_option(purpose: str, where: Where) -> Option | None:
    pairs = (f"{name}={value}" for name, values in where.items() for value in values)
    return Option(purpose, "where", " --where ".join(pairs)) if where else None


def files_read(*sources: Any) -> list[Path]:
    """The local files among them, which no output may replace."""
    named = (each for each in sources if isinstance(each, Path | str) and "://" not in str(each))
    return [file for name in named for file in files_of(Path(name).expanduser())]
