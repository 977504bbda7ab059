"""Votes, the cascade (Davies et al., section 3), and their multi-label forms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, PositiveFloat

from exist_ensemble.finegrained.thresholds import label_sets
from exist_ensemble.tasks import Task

Indices = NDArray[np.intp]
Probabilities = NDArray[np.float64]

TINY = 1e-12  # stands in for a probability of 0 under a logarithm or a division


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

    @property
    def confidence(self) -> Probabilities:
        """Each winner's score."""
        return self.scores[np.arange(len(self.winners)), self.winners]

    def by_row(self, task: Task) -> list[Answer]:
        return [
            Answer(task.labels[winner], dict(zip(task.labels, scores, strict=True)))
            for winner, scores in zip(self.winners, self.scores.tolist(), strict=True)
        ]


@dataclass(frozen=True)
class Poll:
    """What one language's members say about some rows."""

    language: str
    seats: Sequence[str]
    """Each member's. The members for a seat's folds share its weight."""
    probabilities: Probabilities
    """Members x rows x the task's classes."""


class Rule(BaseModel):
    """How a task's poll becomes answers. Tuples follow the task's classes."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    majority: bool
    """Whether the members' own answers decide. Otherwise the scores do."""
    weights: dict[str, dict[str, float]] = {}
    """By language and seat. Without them, seats count equally."""
    temperature: PositiveFloat = 1
    biases: tuple[float, ...] = ()
    thresholds: tuple[PositiveFloat, ...] = ()
    """The class whose score is the largest multiple of its threshold wins. They sum to 1."""

    def pooled(self, poll: Poll) -> Probabilities:
        weights = self.weights.get(poll.language)
        by_member = [weights[seat] for seat in poll.seats] if weights else None
        return np.average(poll.probabilities, axis=0, weights=by_member)

    def answers(self, poll: Poll) -> Answers:
        scores = self.pooled(poll)
        if self.biases:
            scores = calibrated(scores, self.temperature, self.biases)
        if self.majority:
            return Answers(majority_vote(poll.probabilities), scores)
        return Answers((scores / (self.thresholds or 1)).argmax(axis=1), scores)

    def with_threshold(self, threshold: float) -> "Rule":
        """Of two classes, the second wins where its score is above `threshold`."""
        return self.model_copy(update={"majority": False, "thresholds": (1 - threshold, threshold)})


def majority_vote(probabilities: Probabilities) -> Indices:
    """From members x rows x classes. A tie goes to the tied class with the higher mean."""
    classes = probabilities.shape[2]
    votes = (probabilities.argmax(axis=2)[..., None] == np.arange(classes)).sum(axis=0)
    leading = votes == votes.max(axis=1, keepdims=True)
    winners: Indices = np.where(leading, probabilities.mean(axis=0), -1).argmax(axis=1)
    return winners


def calibrated(scores: Probabilities, temperature: float, biases: ArrayLike) -> Probabilities:
    """Temperature scaling with a bias for each class. For two classes it is Platt scaling."""
    return _softmax(np.log(np.maximum(scores, TINY)) / temperature + np.asarray(biases))


def probabilities_of(task: Task, logits: NDArray[np.floating]) -> Probabilities:
    exact = logits.astype(np.float64)
    return np.exp(-np.logaddexp(0, -exact)) if task.multi_label else _softmax(exact)


def for_task(task: Task, probabilities: Probabilities) -> Probabilities:
    """A task's classes, from a member that chooses among all the labels of the child task."""
    none, classes = probabilities[..., :1], probabilities[..., 1:]
    if task.parent:
        return _shares(np.maximum(classes, TINY))
    return np.concatenate([none, classes.sum(axis=-1, keepdims=True)], axis=-1)


def _softmax(logits: Probabilities) -> Probabilities:
    return _shares(np.exp(logits - logits.max(axis=1, keepdims=True)))


def _shares(values: Probabilities) -> Probabilities:
    shares: Probabilities = values / values.sum(axis=-1, keepdims=True)
    return shares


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
    tasks: Sequence[Task],
    rows: int,
    vote: Callable[[Task, Indices], Answers],
    everywhere: bool = False,
) -> dict[str, Answers]:
    """Answer each task, where `vote(task, rows)` chooses among its classes for those rows.

    With `everywhere`, a child task is scored even on the rows that its parent rules out.
    """
    answers: dict[str, Answers] = {}
    labels = {task.name: task.labels for task in tasks}
    for task in tasks:
        if not task.parent:
            answers[task.name] = vote(task, np.arange(rows))
            continue
        parent = answers[task.parent.task]
        label = labels[task.parent.task].index(task.parent.label)
        applies = parent.winners == label
        asked = np.flatnonzero(applies | everywhere)
        child = (
            vote(task, asked) if len(asked) else Answers(asked, np.empty((0, len(task.classes))))
        )
        extended = cascade(parent.scores[:, label], asked, child)
        answers[task.name] = Answers(extended.winners * applies, extended.scores)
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
