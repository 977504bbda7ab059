"""The tasks' metrics, as pure functions of numbered labels.

They are counted here, and tested against scikit-learn, because a bootstrap calls them thousands of
times and scikit-learn's checks of its input cost fifty times the counting.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

LabelSets = NDArray[np.bool_]
"""Posts x labels."""

LABEL_SET_METRICS = ("instance_f1", "macro_f1", "micro_f1", "jaccard", "subset_accuracy")
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "macro_f1_under_parent": "Macro-F1 where it applies",
    "instance_f1": "Instance F1",
    "micro_f1": "Micro-F1",
    "jaccard": "Jaccard",
    "subset_accuracy": "Subset accuracy",
    "icm": "ICM",
    "icm_norm": "ICM Norm",
    "icm_soft": "ICM-Soft",
    "icm_soft_norm": "ICM-Soft Norm",
    "cross_entropy": "Cross-entropy",
}
_CONFIDENCE_BINS = 15  # of equal width, the usual number


def overall(gold: ArrayLike, predicted: ArrayLike, labels: Sequence[int]) -> dict[str, float]:
    """Accuracy, and F1 averaged over all of `labels`; one that never occurs counts as 0."""
    has, got = (np.asarray(side)[:, None] == np.asarray(labels) for side in (gold, predicted))
    accuracy = np.mean(np.asarray(gold) == np.asarray(predicted))
    return {"accuracy": float(accuracy), "macro_f1": float(f1(has, got, axis=0).mean())}


def of_label_sets(gold: LabelSets, predicted: LabelSets) -> dict[str, float]:
    """Abburi et al.'s five metrics.

    Two empty sets agree fully. Macro-F1 leaves out a label that neither side ever has.
    """
    either = gold | predicted
    scores = (
        f1(gold, predicted, axis=1, empty=1).mean(),
        f1(gold, predicted, axis=0)[either.any(axis=0)].mean() if either.any() else 1,
        f1(gold, predicted, axis=None, empty=1),
        _ratio((gold & predicted).sum(axis=1), either.sum(axis=1), empty=1).mean(),
        (gold == predicted).all(axis=1).mean(),
    )
    return dict(zip(LABEL_SET_METRICS, map(float, scores), strict=True))


def f1(
    gold: LabelSets, predicted: LabelSets, axis: int | None, empty: int = 0
) -> NDArray[np.float64]:
    return _ratio(2 * (gold & predicted).sum(axis), gold.sum(axis) + predicted.sum(axis), empty)


def by_label(
    gold: LabelSets, predicted: LabelSets, labels: Sequence[str]
) -> dict[str, dict[str, float]]:
    right, rows = (gold & predicted).sum(axis=0), gold.sum(axis=0)
    columns = _ratio(right, predicted.sum(axis=0)), _ratio(right, rows), f1(gold, predicted, 0)
    return {
        label: {"precision": float(p), "recall": float(r), "f1": float(f), "rows": int(count)}
        for label, p, r, f, count in zip(labels, *columns, rows, strict=True)
    }


def confidence_bins(confidence: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(np.intp)


def calibration_error(confidence: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    """Expected calibration error: how far the answers' scores are from how often they are right."""
    gaps = np.bincount(confidence_bins(confidence), confidence - right)
    return float(np.abs(gaps).sum() / len(right))


def _ratio(part: ArrayLike, whole: ArrayLike, empty: int = 0) -> NDArray[np.float64]:
    return np.where(whole, part / np.maximum(whole, 1), empty)
