"""The vote and the cascade (Davies et al., section 3), and their multi-label forms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.finegrained.thresholds import label_sets
from exist_ensemble.tasks import TASKS, Task

Indices = NDArray[np.intp]
Probabilities = NDArray[np.float64]


@dataclass(frozen=True)
class Answer:
    """One task's answer for one post."""

    label: str | list[str]
    scores: dict[str, float]


@dataclass(frozen=True)
class Answers:
    """One task's answers for some rows, in the order of the task's labels."""

    winners: Indices
    scores: Probabilities

    def by_row(self, task: Task) -> list[Answer]:
        return [
            Answer(task.labels[winner], dict(zip(task.labels, scores, strict=True)))
            for winner, scores in zip(self.winners, self.scores.tolist(), strict=True)
        ]


def majority_vote(probabilities: Probabilities) -> Answers:
    """From members x rows x classes. A tie goes to the tied class with the higher mean."""
    classes = probabilities.shape[2]
    votes = (probabilities.argmax(axis=2)[..., None] == np.arange(classes)).sum(axis=0)
    mean = probabilities.mean(axis=0)
    leading = votes == votes.max(axis=1, keepdims=True)
    return Answers(np.where(leading, mean, -1).argmax(axis=1), mean)


def cascade(parent_probability: Probabilities, asked: Indices, child: Answers) -> Answers:
    """Extend a child task's answers for the `asked` rows to every row and to the label 0, "none".

    The child's scores divide up the parent label's probability: evenly, where it was not asked.
    """
    rows, classes = len(parent_probability), child.scores.shape[1]
    winners = np.zeros(rows, dtype=np.intp)
    winners[asked] = child.winners + 1
    shares = np.full((rows, classes), 1 / classes)
    shares[asked] = child.scores
    scores = np.column_stack([1 - parent_probability, parent_probability[:, None] * shares])
    return Answers(winners, scores)


def decide(
    tasks: Sequence[Task], rows: int, ask: Callable[[str, Indices], Probabilities]
) -> dict[str, Answers]:
    """Answer each task, where `ask(task, rows)` gives its members' probabilities for those rows."""
    answers: dict[str, Answers] = {}
    for task in tasks:
        if not task.parent:
            answers[task.name] = majority_vote(ask(task.name, np.arange(rows)))
            continue
        parent = answers[task.parent.task]
        label = TASKS[task.parent.task].labels.index(task.parent.label)
        asked = np.flatnonzero(parent.winners == label)
        members = ask(task.name, asked) if len(asked) else np.empty((1, 0, len(task.classes)))
        answers[task.name] = cascade(parent.scores[:, label], asked, majority_vote(members))
    return answers


def decide_sets(
    task: Task, members: Probabilities, thresholds: Mapping[str, float]
) -> list[Answer]:
    """The labels whose mean probability reaches their threshold, the likeliest first."""
    mean = members.mean(axis=0)
    sets = label_sets(mean, np.array([thresholds.get(label, 0.5) for label in task.labels]))
    return [
        Answer(
            [task.labels[index] for index in np.argsort(-scores, kind="stable") if chosen[index]],
            dict(zip(task.labels, scores.tolist(), strict=True)),
        )
        for chosen, scores in zip(sets, mean, strict=True)
    ]


def gated(answer: Answer, parent: Answer, label: str) -> Answer:
    """No labels unless the parent chose `label`, whose probability scales the scores."""
    scores = {name: score * parent.scores[label] for name, score in answer.scores.items()}
    return Answer(answer.label if parent.label == label else [], scores)
