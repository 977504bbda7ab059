"""The Information Contrast Model (Amigó and Delgado, 2022) and cross-entropy, as EXIST uses them.

Each takes posts x labels. Where `nested`, the first label is NO and the others lie under YES.
The treatment of zeros and of unseen labels is that of the official scorer, PyEvALL 0.2.11.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Information = Callable[[Floats], Floats]
"""Values, posts x labels, to their information content in bits."""

_SMOOTHING = 0.001


def icm(gold: NDArray[np.bool_], predicted: NDArray[np.bool_], nested: bool) -> tuple[float, float]:
    """The score and its normalised form, for hard labels."""

    def by_frequency(column: Floats) -> Information:
        bits = -np.log2(np.maximum(column.sum(axis=0), 1) / len(column))
        return lambda values: values * bits

    return _contrast(gold.astype(np.float64), predicted.astype(np.float64), nested, by_frequency)


def icm_soft(gold: Floats, predicted: Floats, nested: bool) -> tuple[float, float]:
    """A label's value is as informative as it is rare for its gold values to reach it."""
    from scipy.special import ndtr

    def by_normal_tail(column: Floats) -> Information:
        mean = column.mean(axis=0)
        spread = np.maximum(np.abs(column - mean).mean(axis=0), 1e-12)

        def information(values: Floats) -> Floats:
            tail = 1 - ndtr((values - mean) / spread)
            return np.where(values > 0, -np.log2(np.where(tail > 0, tail, 1 / len(column))), 0)

        return information

    return _contrast(gold, predicted, nested, by_normal_tail)


def cross_entropy(gold: Floats, predicted: Floats) -> float:
    """In bits."""
    smooth = (np.where(side > 0, side, _SMOOTHING) for side in (gold, predicted))
    gold, predicted = (side / side.sum(axis=1, keepdims=True) for side in smooth)
    return float(-(gold * np.log2(predicted)).sum(axis=1).mean())


def _contrast(
    gold: Floats, predicted: Floats, nested: bool, model: Callable[[Floats], Information]
) -> tuple[float, float]:
    own, of_yes = model(gold), model(gold[:, 1:].max(axis=1, keepdims=True))

    def content(values: Floats) -> float:
        # Every label under YES holds YES's information, of which only the largest share counts.
        repeated = of_yes(np.sort(values[:, 1:], axis=1)[:, :-1]).sum() if nested else 0
        return float(own(values).sum() - repeated) / len(values)

    best = content(gold)
    score = 2 * content(predicted) + 2 * best - 3 * content(np.maximum(gold, predicted))
    return score, max(0, (score + best) / (2 * best)) if best else float(score >= 0)
