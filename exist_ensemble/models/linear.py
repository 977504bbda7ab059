"""Logistic regression for any head, and the scores of a member that is fitted in one step."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, RidgeCV

from exist_ensemble.ensemble.head import TINY, Floats, Head
from exist_ensemble.models.fitted import Epoch, Fitted, MemberSplit, Validation, validation_scores

Weights = tuple[NDArray[np.float32], NDArray[np.float32]]
"""Features x outputs, and each output's bias."""

_RIDGE_PENALTIES = np.logspace(-2, 3, 11)
_LOGISTIC_CURVATURE = 0.2  # the usual p(1 - p), by which its loss is flatter than least squares


def regress(
    features: Any, targets: Mapping[int, Any], head: Head, inverse_penalty: float
) -> Weights:
    """`features` has a row for each target. A sigmoid is a choice between against and for."""
    weights, columns = _weights(head, targets), []
    for section in head.sections:
        own = weights[:, :, section.outputs]
        if section.multi_label:
            pairs = own[:, ::-1].transpose(2, 0, 1)
            columns += [np.diff(_choice(features, pair, inverse_penalty)) for pair in pairs]
        else:
            columns.append(_choice(features, own[:, 0], inverse_penalty))
    both = np.hstack(columns).astype(np.float32)
    return both[:-1], both[-1]


def regress_on_vectors(
    vectors: NDArray[np.floating], targets: Mapping[int, Any], head: Head
) -> Weights:
    """For numbers of any scale and width.

    The penalty comes from ridge regression, whose leave-one-out error has a closed form.
    """
    centre, spread = vectors.mean(axis=0, dtype=float), vectors.std(axis=0, dtype=float)
    scale = 1 / np.where(spread > 1e-6 * np.abs(centre), spread, np.inf) / np.sqrt(len(spread))
    features = ((vectors - centre) * scale).astype(np.float32)
    first = _weights(head, targets)[:, 0, head.sections[0].outputs]
    ridge = RidgeCV(_RIDGE_PENALTIES).fit(features, first)
    weight, bias = regress(features, targets, head, 1 / (_LOGISTIC_CURVATURE * ridge.alpha_))
    return weight * scale[:, None], bias - centre * scale @ weight


def scored(
    split: MemberSplit, by_row: Mapping[int, Floats], write: Callable[[Path], None]
) -> Fitted:
    """From its logits. One that learned nothing here need have none for the training rows."""
    head = split.member.head

    def logits(rows: Iterable[int]) -> Floats:
        return np.array([by_row[row] for row in rows])

    def loss(targets: Mapping[int, Any]) -> float:
        given = head.probabilities(logits(targets))
        likelihoods = np.maximum(np.stack([given, 1 - given], axis=1), TINY)
        return float(-(_weights(head, targets) * np.log(likelihoods)).sum() / len(targets))

    targets = np.array(list(split.validation.values()))
    epoch = validation_scores(head, logits(split.validation), targets)
    epoch |= {"epoch": 1, "loss": loss(split.validation)}
    epoch["training_loss"] = loss(split.training or split.validation)
    sizes = {"training_rows": len(split.training), "validation_rows": len(split.validation)}
    validation = Validation(**epoch, **sizes, history=(Epoch(**epoch),))
    return Fitted(write, validation, head.probabilities(logits(split.held_out)))


def _weights(head: Head, targets: Mapping[int, Any]) -> Floats:
    """Each row's target as `Head.target` gives it, even where it is a class's number."""
    given = np.array(list(targets.values()))
    if given.ndim > 1:
        return given
    chosen = np.eye(len(head.classes))[given]
    return np.stack([chosen, 0 * chosen], axis=1)


def _choice(features: Any, weights: Floats, inverse_penalty: float) -> Floats:
    """(Features, then the bias) x classes. A row counts towards each class by its weight."""
    rows, classes = np.nonzero(weights)
    regression = LogisticRegression(C=inverse_penalty, max_iter=1000)
    regression.fit(features[rows], classes, sample_weight=weights[rows, classes])
    fitted = np.zeros((features.shape[1] + 1, weights.shape[1]))
    # Of two classes, scikit-learn scores the second alone. It leaves out one that has no rows.
    fitted[-1] = np.where(weights.any(axis=0), 0, -30)
    outputs = regression.classes_[-len(regression.coef_) :]
    fitted[:, outputs] = np.vstack([regression.coef_.T, regression.intercept_])
    return fitted
