"""The task's metrics, as pure functions of two label sequences."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

Labels = Sequence[Hashable] | NDArray[np.str_] | NDArray[np.intp]
LabelSets = NDArray[np.bool_]
"""Posts x labels."""

LABEL_SET_METRICS = ("instance_f1", "macro_f1", "micro_f1", "jaccard", "subset_accuracy")
_CONFIDENCE_BINS = 15  # of equal width, the usual number


def overall(gold: Labels, predicted: Labels, labels: Labels) -> dict[str, float]:
    """Accuracy, and F1 averaged over all of `labels`; one that never occurs counts as 0."""
    from sklearn.metrics import accuracy_score, f1_score

    macro_f1 = f1_score(gold, predicted, labels=labels, average="macro", zero_division=0)
    return {"accuracy": float(accuracy_score(gold, predicted)), "macro_f1": float(macro_f1)}


def calibration_error(confidence: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    """Expected calibration error: how far the answers' scores are from how often they are right."""
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def by_class(gold: Labels, predicted: Labels, labels: Sequence[str]) -> dict[str, dict[str, float]]:
    from sklearn.metrics import precision_recall_fscore_support

    columns = precision_recall_fscore_support(gold, predicted, labels=labels, zero_division=0)
    return {
        label: {"precision": float(p), "recall": float(r), "f1": float(f1), "rows": int(rows)}
        for label, p, r, f1, rows in zip(labels, *columns, strict=True)
    }


def of_label_sets(gold: LabelSets, predicted: LabelSets) -> dict[str, float]:
    """Abburi et al.'s five metrics.

    Two empty sets agree fully. Macro-F1 leaves out a label that neither side ever has.
    """
    from sklearn.metrics import accuracy_score, f1_score, jaccard_score

    # scikit-learn would take fewer than two columns for another kind of task.
    gold, predicted = (np.pad(sets, ((0, 0), (0, 2))) for sets in (gold, predicted))
    used = np.flatnonzero((gold | predicted).any(axis=0))
    scores = (
        f1_score(gold, predicted, average="samples", zero_division=1),
        f1_score(gold, predicted, labels=used, average="macro") if len(used) else 1,
        f1_score(gold, predicted, average="micro", zero_division=1),
        jaccard_score(gold, predicted, average="samples", zero_division=1),
        accuracy_score(gold, predicted),
    )
    return dict(zip(LABEL_SET_METRICS, map(float, scores), strict=True))


def by_label(
    gold: LabelSets, predicted: LabelSets, labels: Sequence[str]
) -> dict[str, dict[str, float]]:
    scores: dict[str, dict[str, float]] = {}
    for column, label in enumerate(labels):
        has, got = (np.where(sets[:, column], label, "").tolist() for sets in (gold, predicted))
        scores |= by_class(has, got, [label])
    return scores
