"""The members' saved probabilities for the rows that none of them was trained on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from exist_ensemble.data.labelled import Row
from exist_ensemble.data.labels import numbered
from exist_ensemble.ensemble.vote import (
    Answers,
    Indices,
    Poll,
    Probabilities,
    Rule,
    decide,
)
from exist_ensemble.members.member import PROBABILITIES_FILE, Member, opening
from exist_ensemble.tasks import Task


@dataclass(frozen=True)
class HeldOut:
    languages: NDArray[np.str_]
    gold: Mapping[str, Indices]
    """By task, each row's place in the task's labels, as `numbered` gives it."""
    said: Mapping[str, Mapping[str, Probabilities]]
    """By task and seat, rows x classes. NaN in a language that the seat does not cover."""
    tasks: Sequence[Task]

    def __len__(self) -> int:
        return len(self.languages)

    def __getitem__(self, rows: Indices) -> "HeldOut":
        return HeldOut(
            self.languages[rows],
            {task: gold[rows] for task, gold in self.gold.items()},
            {task: {s: p[rows] for s, p in seats.items()} for task, seats in self.said.items()},
            self.tasks,
        )

    def polls(self, task: Task) -> Iterator[tuple[Indices, Poll]]:
        """Each language's rows, and its poll on them."""
        for language in np.unique(self.languages).tolist():
            rows = np.flatnonzero(self.languages == language)
            said = {s: p[rows] for s, p in self.said[task.name].items() if p[rows[0], 0] >= 0}
            yield rows, Poll(language, list(said), np.stack(list(said.values())), task.multi_label)

    def vote(self, task: Task, rule: Rule) -> Answers:
        """The choice among the task's classes for every row, with no cascade."""
        every = Answers.blank(task, len(self), len(task.classes))
        for rows, poll in self.polls(task):
            answers = rule.answers(poll)
            every.winners[rows], every.scores[rows] = answers.winners, answers.scores
        return every

    def answers(self, rules: Mapping[str, Rule]) -> dict[str, Answers]:
        """What a run with these rules would predict."""
        tasks = [task for task in self.tasks if task.name in rules]
        return decide(tasks, len(self), lambda task, rows: self[rows].vote(task, rules[task.name]))


def seat_means(
    tasks: Sequence[Task], rows: int, heard: Iterable[tuple[Member, Indices, Probabilities]]
) -> dict[str, dict[str, Probabilities]]:
    """`HeldOut.said`, from what members said about some rows. A seat says the mean of its folds."""
    sums: dict[tuple[Task, str], Probabilities] = {}
    counts: dict[tuple[Task, str], Probabilities] = {}
    for member, numbers, said in heard:
        for task in (task for task in member.head.tasks if task in tasks):
            blank = np.zeros((rows, len(task.classes)))
            sums.setdefault((task, member.seat), blank)[numbers] += member.head.for_task(task, said)
            counts.setdefault((task, member.seat), blank[:, :1] * 0)[numbers] += 1
    means: dict[str, dict[str, Probabilities]] = {task.name: {} for task in tasks}
    for (task, seat), count in counts.items():
        means[task.name][seat] = sums[task, seat] / np.where(count, count, np.nan)
    return means


def read_held_out(
    run: Path, members: Sequence[Member], tasks: Sequence[Task], rows: Sequence[Row]
) -> HeldOut:
    """With folds, a seat's answer for a row comes from the one member that held it out."""
    heard = []
    for member in members:
        with opening(folder := run / member.path):
            saved = load_file(folder / PROBABILITIES_FILE)
            heard.append((member, saved["rows"], saved["probabilities"].astype(np.float64)))
    gold = {task.name: numbered(task, [row.labels[task.name] for row in rows]) for task in tasks}
    said = seat_means(tasks, len(rows), heard)
    held = np.unique(np.concatenate([numbers for _, numbers, _ in heard]))
    return HeldOut(np.array([row.language for row in rows]), gold, said, tasks)[held]
