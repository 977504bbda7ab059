"""From probabilities to sets of labels, as pure functions on arrays."""

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.scoring.metrics import LabelSets

Floats = NDArray[np.float64]

_GRID = np.linspace(0.02, 0.98, 49)
# F1 is averaged over neighbouring thresholds, so that a lucky spike in it is not chosen.
_SMOOTHING = np.exp(-0.5 * ((_GRID[:, None] - _GRID) / 0.04) ** 2)
_MIN_POSITIVES = 5


def label_sets(probabilities: Floats, thresholds: Floats | float = 0.5) -> LabelSets:
    """The labels that reach their thresholds; where none does, the one nearest to it in odds."""
    chosen = probabilities >= thresholds
    odds = probabilities / np.maximum(1 - probabilities, 1e-12) * (1 - thresholds) / thresholds
    chosen[np.arange(len(chosen)), odds.argmax(axis=1)] = True
    return chosen


def best_thresholds(probabilities: Floats, gold: LabelSets) -> Floats:
    """Each label's threshold of highest F1. A label with few posts gets the best common one."""
    positives, f1 = gold.sum(axis=0), []
    for threshold in _GRID:
        chosen = probabilities >= threshold
        f1.append(2 * (chosen & gold).sum(axis=0) / np.maximum(chosen.sum(axis=0) + positives, 1))
    smooth = _SMOOTHING @ np.array(f1) / _SMOOTHING.sum(axis=1, keepdims=True)
    known = positives >= min(_MIN_POSITIVES, positives.max())
    best = np.where(known, smooth.argmax(axis=0), smooth[:, known].sum(axis=1).argmax())
    thresholds: Floats = _GRID[best].round(2)
    return thresholds
