"""Fitting a correction. A normal prior draws it towards nothing."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from exist_ensemble.ensemble.head import Floats
from exist_ensemble.ensemble.vote import Rule
from exist_ensemble.models.correction import Correction, Features
from exist_ensemble.tasks import Task


class Prior(NamedTuple):
    """How far each kind of feature is expected to move a logit, as a standard deviation."""

    bias: float
    slope: float
    states: float
    ngrams: float


# They were chosen on the EXIST 2021 training set, where nearby values do as well.
KNOWN_LABELS, NEW_LABELS = Prior(1, 0.6, 1.5, 1.5), Prior(3, 0.3, 3, 4)

_MOST_WEIGHT = 20  # times the least, so that a class which the run always misses is still learnt


def fit_correction(
    task: Task, rule: Rule, logits: Floats, features: Features, targets: Floats, weights: Floats
) -> Correction:
    """`logits` are for the first classes, which the member knows. The `rule` calibrates the result.

    `targets` has a 0 or 1 for each class, and a row counts as many times as its weight.
    """
    known, classes = logits.shape[1], len(task.classes)
    prior = KNOWN_LABELS if known == classes else NEW_LABELS
    dense, width = np.hstack([logits, features.states]), max(features.states.shape[1], 1)
    spreads = features.states.std(axis=0)
    spreads += spreads.sum() / width / 10 + 1e-6  # a state that hardly varies stays small
    scales = np.append(np.full(known, prior.slope), prior.states / np.sqrt(width) / spreads)
    centre = np.average(dense, axis=0, weights=weights)
    scaled = ((dense - centre) * scales).astype(np.float32)
    terms, counts = np.unique(np.concatenate(features.ngrams), return_counts=True)
    terms, rarities = terms[counts > 1], 1 + np.log(len(targets) / counts[counts > 1])
    ngrams = prior.ngrams * csr_array(features.tf_idf(terms, rarities), (len(targets), len(terms)))
    start = np.pad(logits, [(0, 0), (0, classes - known)]) / rule.temperature + (rule.biases or 0)

    def parts(values: Floats) -> list[Floats]:
        return np.split(values.reshape(-1, classes), [1, 1 + len(scales)])

    def loss(values: Floats) -> tuple[float, Floats]:
        bias, weight, term_weight = parts(values)
        moved = (
            start + prior.bias * bias + scaled @ weight.astype(np.float32) + ngrams @ term_weight
        )
        if task.multi_label:
            cost, errors = np.logaddexp(0, moved) - targets * moved, expit(moved) - targets
        else:
            logs = moved - np.logaddexp.reduce(moved, axis=1, keepdims=True)
            cost, errors = -targets * logs, np.exp(logs) - targets
        errors *= weights[:, None]
        slopes = (
            prior.bias * errors.sum(axis=0),
            scaled.T @ errors.astype(np.float32),
            ngrams.T @ errors,
        )
        return weights @ cost.sum(1) + values @ values / 2, np.vstack(slopes).ravel() + values

    nothing = np.zeros((1 + len(scales) + len(terms)) * classes)
    best = minimize(
        loss, nothing, jac=True, method="L-BFGS-B", tol=1e-5, options={"maxiter": 200}
    ).x
    bias, weight, term_weight = parts(best * rule.temperature)
    weight = weight * scales[:, None]
    bias = prior.bias * bias[0] - centre @ weight
    return Correction(bias, weight, terms, rarities, prior.ngrams * term_weight)


def base_rate_weights(answers: Floats, targets: Floats) -> Floats:
    """For each row, so that the classes are as common as the run takes them to be.

    Hand-picked posts show what each class looks like, but not how common it is. The shares kept are
    those at which the run's `answers` for each class add up to the truth: the stationary
    distribution of its confusion matrix.
    """
    is_present = targets.any(axis=0)
    confusion = (targets.T @ answers)[is_present][:, is_present] + 1
    confusion /= confusion.sum(axis=1, keepdims=True)
    shares = np.linalg.matrix_power(confusion, 2**20)[0]
    weights = targets[:, is_present] @ (shares / targets.sum(axis=0)[is_present])
    weights = np.minimum(weights / weights.min(), _MOST_WEIGHT)
    return np.asarray(weights / weights.mean())
