"""The members' saved probabilities for the rows that none of them was trained on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import (
    Answers,
    Indices,
    MemberProbabilities,
    Probabilities,
    Rule,
    decide,
)
from exist_ensemble.tasks import Task


@dataclass(frozen=True)
class HeldOut:
    languages: NDArray[np.str_]
    gold: Mapping[str, Indices]
    """By task, each row's place in the task's labels, as `numbered` gives it."""
    probabilities: Mapping[str, Mapping[str, Probabilities]]
    """By task and voter, rows x classes. NaN in a language that the voter does not cover."""
    tasks: Sequence[Task]

    def __len__(self) -> int:
        return len(self.languages)

    def __getitem__(self, rows: Indices) -> "HeldOut":
        return HeldOut(
            self.languages[rows],
            {task: gold[rows] for task, gold in self.gold.items()},
            {
                task: {s: p[rows] for s, p in voters.items()}
                for task, voters in self.probabilities.items()
            },
            self.tasks,
        )

    def by_language(self, task: Task) -> Iterator[tuple[Indices, MemberProbabilities]]:
        """Each language's rows, and its members' probabilities for them."""
        for language in np.unique(self.languages).tolist():
            rows = np.flatnonzero(self.languages == language)
            own = {
                s: p[rows] for s, p in self.probabilities[task.name].items() if p[rows[0], 0] >= 0
            }
            yield (
                rows,
                MemberProbabilities(
                    language, list(own), np.stack(list(own.values())), task.multi_label
                ),
            )

    def vote(self, task: Task, rule: Rule) -> Answers:
        """The choice among the task's classes for every row, with no cascade."""
        every = Answers.blank(task, len(self), len(task.classes))
        for rows, members in self.by_language(task):
            answers = rule.answers(members)
            every.winners[rows], every.scores[rows] = answers.winners, answers.scores
            every = replace(every, thresholds=answers.thresholds)
        return every

    def answers(self, rules: Mapping[str, Rule]) -> dict[str, Answers]:
        """What a run with these rules would predict."""
        tasks = [task for task in self.tasks if task.name in rules]
        return decide(
            tasks, len(self), lambda t, rows: self[rows].vote(t, rules[t.name]), everywhere=True
        )


def voter_means(
    tasks: Sequence[Task], rows: int, outputs: Iterable[tuple[Member, Indices, Probabilities]]
) -> dict[str, dict[str, Probabilities]]:
    """`HeldOut.probabilities`, from members' outputs. A voter's folds are averaged."""
    sums: dict[tuple[Task, str], Probabilities] = {}
    counts: dict[tuple[Task, str], Probabilities] = {}
    for member, numbers, own in outputs:
        for task in (task for task in member.head.tasks if task in tasks):
            blank = np.zeros((rows, len(task.classes)))
            sums.setdefault((task, member.voter), blank)[numbers] += member.head.for_task(task, own)
            counts.setdefault((task, member.voter), blank[:, :1] * 0)[numbers] += 1
    means: dict[str, dict[str, Probabilities]] = {task.name: {} for task in tasks}
    for (task, voter), count in counts.items():
        means[task.name][voter] = sums[task, voter] / np.where(count, count, np.nan)
    return means
