"""One task's corrections: each member's, tried on held-out rows through the run's vote."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from exist_ensemble.data.labels.draws import COLUMN, RANDOM
from exist_ensemble.ensemble.head import TINY, Floats, Head
from exist_ensemble.ensemble.held_out import HeldOut
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Answers, Indices, MemberProbabilities
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.models.correction import Correction, Features, centred
from exist_ensemble.run.task_group import TaskGroup
from exist_ensemble.tasks import Task
from exist_ensemble.training.change import Change
from exist_ensemble.training.correction_fit import base_rate_weights, fit_correction
from exist_ensemble.training.corrections_file import Corrections

_STRENGTHS = (3, 2, 1.4, 1, 0.7, 0.5, 0.25, 0.1)
_MOSTLY_WRONG = 0.2


class TaskFit:
    def __init__(self, task: Task, known: int, group: TaskGroup, labelled: Corrections) -> None:
        """The run has the first `known` of the task's classes already."""
        self.task, self._known, self._rule = task, known, group.rule(task.name)
        self._head, self._targets, self._folds = (
            Head((task,)),
            labelled.targets(task),
            labelled.folds,
        )
        self._languages = np.array([group.route(post.language) for post in labelled.posts])
        self._is_new = known < len(task.classes)
        self._is_weighted = not (labelled.is_random or self._is_new or task.multi_label)
        self._members = group.members_of([task.name])
        self._held_out: dict[Member, tuple[Indices, Floats, Floats]] = {}
        self.corrections: dict[Member, Correction] = {}

    def add(
        self, member: Member, rows: Indices, outputs: Mapping[str, Floats], features: Features
    ) -> None:
        """From the member's `outputs` for the posts in these rows."""
        task, own = self.task, np.flatnonzero(self._targets[rows].any(axis=1))
        rows, features = rows[own], features[own]
        logits = outputs[task.name][own] if self._known else np.zeros((len(own), 0))
        logits, targets = centred(logits, task.multi_label), self._targets[rows]
        start = np.pad(logits, [(0, 0), (0, len(task.classes) - self._known)])
        alone = MemberProbabilities("", [""], self._head.probabilities(start)[None])
        weights = self._weights(self._rule.answers(alone).winners, targets)

        def fitted(inside: Indices) -> Correction:
            seen = logits[inside], features[inside], targets[inside], weights[inside]
            return fit_correction(task, self._rule, *seen)

        folds, moved = np.unique(self._folds[rows]), start.copy()
        if len(folds) > 1:
            self.corrections[member] = fitted(np.arange(len(rows)))
            for fold in folds:
                inside, others = (np.flatnonzero((self._folds[rows] == fold) == b) for b in (1, 0))
                moved[inside] = fitted(others).applied(logits[inside], features[inside])
        self._held_out[member] = rows, start, moved - start

    def settle(self) -> Change:
        """Scale the corrections to fit the held-out rows best, or less if that would be a loss."""
        for member in (m for m in self._members if self._is_new and m not in self.corrections):
            raise ExistError(
                f"{self.task.name} has too few labels in {listed(member.spec.languages)}, which "
                "the run has members of its own for.",
                "Label posts in each of its languages.",
            )
        targets = self._targets[self._targets.any(axis=1)]
        gold = targets.astype(np.intp) if self.task.multi_label else targets.argmax(axis=1)
        before, tried = self._vote(0).winners, [*map(self._vote, _STRENGTHS)]
        if self._is_weighted and len(self.task.labels) == 2:
            _refuse_only_mistakes(self.task, gold, before)
        change = Change(
            gold, self._weights(before, targets), None if self._is_new else before, before
        )

        def log_loss(answers: Answers) -> float:
            likelihoods = np.where(targets, answers.scores, 1 - answers.scores * (gold.ndim > 1))
            return float(-change.weights @ np.log(np.maximum(likelihoods, TINY)).sum(axis=1))

        best = int(np.argmin([*map(log_loss, tried)]))
        for strength, answers in zip(_STRENGTHS[best:], tried[best:], strict=True):
            if not (found := replace(change, after=answers.winners)).is_loss:
                self.corrections = {m: c.scaled(strength) for m, c in self.corrections.items()}
                return found
        return replace(change, after=tried[best].winners)

    def remark(self, change: Change) -> str:
        if change.is_loss:
            return "That is a loss, so it is left as it was."
        if self._is_new:
            parent = self.task.parent
            where = f", where {parent.task} is {parent.label}" if parent else ""
            return f"Its labels are {listed(self.task.classes, most=50)}{where}."
        return self._is_weighted * (
            "The posts are not known to be a random sample, so they are weighted to keep the run's "
            f"base rate. If they are one, have a column {COLUMN!r} say {RANDOM!r}."
        )

    def _weights(self, winners: Indices, targets: Floats) -> Floats:
        if not (self._is_weighted and len(targets)):
            return np.ones(len(targets))
        return base_rate_weights(np.eye(targets.shape[1])[winners], targets)

    def _vote(self, strength: float) -> Answers:
        """For the rows that have a label. A voter's folds are averaged."""
        voters: dict[str, list[Floats]] = {}
        for member, (rows, start, shift) in self._held_out.items():
            own = np.full(self._targets.shape, np.nan)
            own[rows] = self._head.probabilities(start + strength * shift)
            voters.setdefault(member.voter, []).append(own)
        means = {self.task.name: {voter: np.mean(own, axis=0) for voter, own in voters.items()}}
        labelled = HeldOut(self._languages, {}, means, [])[
            np.flatnonzero(self._targets.any(axis=1))
        ]
        return labelled.vote(self.task, self._rule)


def _refuse_only_mistakes(task: Task, gold: Indices, before: Indices) -> None:
    if (gold == before).mean() < _MOSTLY_WRONG:
        raise ExistError(
            f"The run gets nearly every {task.name} label here wrong. From only its mistakes, it "
            "would learn to contradict itself everywhere.",
            "Add posts that it got right.",
        )
