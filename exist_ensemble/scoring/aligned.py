"""One task's predicted and gold labels side by side, to score on any of their rows."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from exist_ensemble.scoring import metrics
from exist_ensemble.scoring.bootstrap import Rows
from exist_ensemble.scoring.icm import Floats, cross_entropy, icm, icm_soft
from exist_ensemble.tasks import DECLARED, TASKS, Task, is_ranked_by_icm


@dataclass(frozen=True)
class Labels:
    """Posts x the task's labels. A post without labels of one kind has a row of zeros."""

    hard: metrics.LabelSets
    soft: Floats

    def __getitem__(self, rows: Sequence[int]) -> "Labels":
        """Row -1 stands for a post without labels."""
        present = np.array(rows)[:, None] >= 0
        return Labels(self.hard[rows] & present, self.soft[rows] * present)

    @classmethod
    def of_sets(cls, labels: Sequence[str], sets: Iterable[Collection[str]]) -> "Labels":
        hard = np.array([[label in each for label in labels] for each in sets], bool)
        return cls(hard, np.zeros(hard.shape))


@dataclass(frozen=True)
class AlignedLabels:
    task: Task
    gold: Labels
    predicted: Labels

    def __len__(self) -> int:
        return len(self.gold.hard)

    def labelled(self, rows: Rows) -> Rows:
        """Those that have a hard gold label. Where a task has no label for none, all have."""
        if self.task.multi_label and not self.task.first_class:
            return rows
        return rows[self.gold.hard[rows].any(axis=1)]

    def scores(self, rows: Rows) -> dict[str, float]:
        scores: dict[str, float] = {}
        hard = self.labelled(rows)
        if len(hard) and (self.predicted.hard.any() or self.task.name in DECLARED):
            scores |= self._hard(hard, rows)
        soft = rows[self.gold.soft[rows].any(axis=1)]
        if is_ranked_by_icm(self.task) and len(soft) and self.predicted.soft.any():
            gold, predicted = self.gold.soft[soft], self.predicted.soft[soft]
            both = icm_soft(gold, predicted, nested=bool(self.task.parent))
            scores["icm_soft"], scores["icm_soft_norm"] = both
            if not self.task.multi_label:
                scores["cross_entropy"] = cross_entropy(gold, predicted)
        return scores

    def by_class(self, rows: Rows) -> dict[str, dict[str, float]]:
        rows = self.labelled(rows)
        return metrics.by_label(self.gold.hard[rows], self.predicted.hard[rows], self.task.labels)

    def _hard(self, rows: Rows, with_unlabelled: Rows) -> dict[str, float]:
        task, gold, predicted = self.task, self.gold.hard[rows], self.predicted.hard[rows]
        if task.multi_label:
            scores = metrics.of_label_sets(gold, predicted)
        else:
            numbers = range(len(task.labels))
            scores = metrics.overall(gold.argmax(axis=1), predicted.argmax(axis=1), numbers)
        if is_ranked_by_icm(task):
            # The official scorer averages over the gold's labels, and counts the answer to a post
            # that the gold leaves out as a false positive.
            f1 = metrics.f1(
                self.gold.hard[with_unlabelled], self.predicted.hard[with_unlabelled], 0
            )
            scores["macro_f1"] = float(f1[gold.any(axis=0)].mean())
            scores["icm"], scores["icm_norm"] = icm(gold, predicted, nested=bool(task.parent))
        elif task.first_class and not task.multi_label and task not in TASKS.values():
            scores |= self._under_parent(rows[~gold[:, 0]])
        return scores

    def _under_parent(self, rows: Rows) -> dict[str, float]:
        """On the posts to which it truly applies. Where it was ruled out, its scores choose."""
        if not (len(rows) and self.predicted.soft.any()):
            return {}
        merit = 2 * self.predicted.hard[rows, 1:] + self.predicted.soft[rows, 1:]
        gold, classes = self.gold.hard[rows, 1:].argmax(axis=1), range(len(self.task.classes))
        scores = metrics.overall(gold, merit.argmax(axis=1), classes)
        return {"macro_f1_under_parent": scores["macro_f1"]}
