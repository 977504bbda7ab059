"""Votes, the cascade (Davies et al., section 3), and their multi-label forms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, PositiveFloat

from exist_ensemble.ensemble.head import TINY, softmax
from exist_ensemble.ensemble.thresholds import label_sets
from exist_ensemble.tasks import Task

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
    """A label's number for each row, or for a multi-label task a 0 or 1 for each label."""
    scores: Probabilities
    thresholds: tuple[float, ...] = ()
    """Those of the `Rule` that chose among the task's classes."""

    @classmethod
    def blank(cls, task: Task, rows: int, labels: int) -> "Answers":
        winners = np.zeros((rows, labels) if task.multi_label else rows, np.intp)
        return cls(winners, np.zeros((rows, labels)))

    @property
    def confidence(self) -> Probabilities:
        """Each winner's score, for a single-label task."""
        return self.scores[np.arange(len(self.winners)), self.winners]

    def by_row(self, task: Task) -> list[Answer]:
        """A set of labels has the likeliest first."""
        labels, answers = task.labels, []
        for winner, row in zip(self.winners.tolist(), self.scores.tolist(), strict=True):
            scores = dict(zip(labels, row, strict=True))
            if task.multi_label:
                chosen = sorted(compress(labels, winner), key=scores.__getitem__, reverse=True)
                answers.append(Answer(chosen, scores))
            else:
                answers.append(Answer(labels[winner], scores))
        return answers


@dataclass(frozen=True)
class MemberProbabilities:
    """Those of one language's members, for some rows."""

    language: str
    voters: Sequence[str]
    """Each member's. The members for a voter's folds share its weight."""
    probabilities: Probabilities
    """Members x rows x the task's classes."""
    multi_label: bool = False


class Rule(BaseModel):
    """How members' probabilities become a task's answers. Tuples follow its classes."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    majority: bool
    """Whether the members' own answers decide. Otherwise the scores do."""
    weights: dict[str, dict[str, float]] = {}
    """By language and voter. Without them, voters count equally."""
    temperature: PositiveFloat = 1
    biases: tuple[float, ...] = ()
    thresholds: tuple[PositiveFloat, ...] = ()
    """The class whose score is the largest multiple of its threshold wins. They sum to 1.

    In a multi-label task, every class that reaches its threshold does.
    """

    def pooled(self, members: MemberProbabilities) -> Probabilities:
        weights = self.weights.get(members.language)
        by_member = [weights[voter] for voter in members.voters] if weights else None
        return np.average(members.probabilities, axis=0, weights=by_member)

    def answers(self, members: MemberProbabilities) -> Answers:
        scores = self.pooled(members)
        if members.multi_label:
            return Answers(
                label_sets(scores, np.array(self.thresholds or 0.5)).astype(np.intp), scores
            )
        if self.biases:
            scores = calibrated(scores, self.temperature, self.biases)
        if self.majority:
            return Answers(majority_vote(members.probabilities), scores)
        return Answers((scores / (self.thresholds or 1)).argmax(axis=1), scores, self.thresholds)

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
    return softmax(np.log(np.maximum(scores, TINY)) / temperature + np.asarray(biases))


def cascade(parent: Probabilities, asked: Indices, child: Answers) -> Answers:
    """Extend a child task's answers for the `asked` rows to every row and to the label 0, "none".

    The child's scores divide up the `parent` label's probability: evenly, where it was not asked.
    """
    rows, classes = len(parent), child.scores.shape[1]
    shares = np.full((rows, classes), 1 / classes)
    shares[asked] = child.scores
    scores = np.column_stack([1 - parent, parent[:, None] * shares])
    if child.winners.ndim == 1:
        winners = np.zeros(rows, dtype=np.intp)
        winners[asked] = child.winners + 1
    else:
        winners = np.zeros(scores.shape, dtype=np.intp)
        winners[asked, 1:] = child.winners
    return Answers(winners, scores, child.thresholds)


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
        if task.parent and task.parent.task in answers:
            parent = answers[task.parent.task]
            label = labels[task.parent.task].index(task.parent.label)
            applies = parent.winners == label
            asked = np.flatnonzero(applies | everywhere)
            child = vote(task, asked) if len(asked) else Answers.blank(task, 0, len(task.classes))
            own = cascade(parent.scores[:, label], asked, child)
            own.winners[~applies] = np.eye(len(task.labels))[0] if task.multi_label else 0
        else:
            own = vote(task, np.arange(rows))
        if coarse := task.refines:
            own = _within(task, own, np.array(labels[coarse.task])[answers[coarse.task].winners])
        answers[task.name] = own
    return answers


def _within(task: Task, own: Answers, coarse: NDArray[np.str_]) -> Answers:
    """A winner outside the `coarse` label gives way to the label that wins inside it."""
    assert task.refines
    allowed = coarse[:, None] == np.array([*task.labels[: task.first_class], *task.refines.within])
    stands = allowed[np.arange(len(coarse)), own.winners]
    merits = own.scores.copy()
    merits[:, task.first_class :] /= own.thresholds or 1
    inside = np.where(allowed, merits, -1).argmax(axis=1)
    return replace(own, winners=np.where(stands, own.winners, inside))
