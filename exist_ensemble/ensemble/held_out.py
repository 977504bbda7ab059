"""The members' saved probabilities for the rows that none of them was trained on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from exist_ensemble.data.labelled import Row
from exist_ensemble.ensemble.vote import (
    Answers,
    Indices,
    Poll,
    Probabilities,
    Rule,
    decide,
    for_task,
)
from exist_ensemble.members.member import PROBABILITIES_FILE, Member, opening
from exist_ensemble.tasks import TASKS, Task


@dataclass(frozen=True)
class HeldOut:
    languages: NDArray[np.str_]
    gold: Mapping[str, Indices]
    """By task, each row's place in the task's labels."""
    said: Mapping[str, Mapping[str, Probabilities]]
    """By task and seat, rows x classes. NaN in a language that the seat does not cover."""

    def __len__(self) -> int:
        return len(self.languages)

    def __getitem__(self, rows: Indices) -> "HeldOut":
        return HeldOut(
            self.languages[rows],
            {task: gold[rows] for task, gold in self.gold.items()},
            {task: {s: p[rows] for s, p in seats.items()} for task, seats in self.said.items()},
        )

    def polls(self, task: Task) -> Iterator[tuple[Indices, Poll]]:
        """Each language's rows, and its poll on them."""
        for language in np.unique(self.languages).tolist():
            rows = np.flatnonzero(self.languages == language)
            said = {s: p[rows] for s, p in self.said[task.name].items() if p[rows[0], 0] >= 0}
            yield rows, Poll(language, list(said), np.stack(list(said.values())))

    def vote(self, task: Task, rule: Rule) -> Answers:
        """The choice among the task's classes for every row, with no cascade."""
        winners, scores = np.empty(len(self), np.intp), np.empty((len(self), len(task.classes)))
        for rows, poll in self.polls(task):
            answers = rule.answers(poll)
            winners[rows], scores[rows] = answers.winners, answers.scores
        return Answers(winners, scores)

    def answers(self, rules: Mapping[str, Rule]) -> dict[str, Answers]:
        """What a run with these rules would predict."""
        tasks = [TASKS[name] for name in rules]
        return decide(tasks, len(self), lambda task, rows: self[rows].vote(task, rules[task.name]))


def read_held_out(
    run: Path, members: Sequence[Member], tasks: Sequence[str], rows: Sequence[Row]
) -> HeldOut:
    """With folds, a seat's answer for a row comes from the one member that held it out."""
    said: dict[str, dict[str, Probabilities]] = {task: {} for task in tasks}
    held = np.zeros(len(rows), bool)
    for member in members:
        with opening(folder := run / member.path):
            saved = load_file(folder / PROBABILITIES_FILE)
            held[saved["rows"]] = True
            for task in (TASKS[name] for name in member.serves if name in tasks):
                own = saved["probabilities"].astype(np.float64)
                own = for_task(task, own) if member.is_joint else own
                blank = np.full((len(rows), len(task.classes)), np.nan)
                said[task.name].setdefault(member.seat, blank)[saved["rows"]] = own
    gold = {t: np.array([TASKS[t].labels.index(row.labels[t]) for row in rows]) for t in tasks}
    return HeldOut(np.array([row.language for row in rows]), gold, said)[np.flatnonzero(held)]
