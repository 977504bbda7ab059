"""The vote and the cascade (Davies et al., section 3), as pure functions on arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.tasks import TASKS, Task

Indices = NDArray[np.intp]
Probabilities = NDArray[np.float64]


@dataclass(frozen=True)
class Answers:
    """One task's answers for some rows, in the order of the task's labels."""

    winners: Indices
    scores: Probabilities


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
