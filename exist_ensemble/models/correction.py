"""A linear model that is added to a member's logits, fitted to a person's corrections.

It reads the member's own logits, its encoder's pooled states and the text's n-grams. A normal
prior draws it towards nothing, so a few corrections mostly move the threshold. Each task has its
own, which leaves the other tasks' answers as they were.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.optimize import minimize
from scipy.sparse import hstack
from scipy.special import expit, log_softmax, logsumexp
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from exist_ensemble.ensemble.head import Floats, Head
from exist_ensemble.ensemble.vote import Rule
from exist_ensemble.tasks import Task

# Saved corrections depend on these.
_VIEWS = {"word": (1, 2), "char_wb": (3, 5)}
_MAX_CHARACTERS = 2000


@dataclass(frozen=True)
class Prior:
    """How far each kind of feature is expected to move a logit, as a standard deviation.

    They were chosen on the EXIST 2021 training set, where nearby values do as well.
    """

    bias: float = 1
    slope: float = 0.6
    states: float = 1.5
    ngrams: float = 1.5


@dataclass(frozen=True)
class Features:
    logits: Floats
    states: NDArray[np.float32]
    """Those of the upper half of the layers, side by side. A member may have none."""
    ngrams: Any

    @classmethod
    def of(
        cls, logits: NDArray[np.floating], states: NDArray[np.float32] | None, texts: Sequence[str]
    ) -> "Features":
        cut = [text[:_MAX_CHARACTERS] for text in texts]
        options = {"n_features": 2**18, "binary": True, "norm": None, "alternate_sign": False}
        views = (HashingVectorizer(analyzer=n, ngram_range=r, **options) for n, r in _VIEWS.items())
        ngrams = hstack([view.transform(cut) for view in views], format="csr")
        states = np.zeros((len(cut), 1, 0), np.float32) if states is None else states
        upper = np.hstack([*states.swapaxes(0, 1)[(states.shape[1] - 1) // 2 :]])
        return cls(logits.astype(np.float64), upper, ngrams)

    def __getitem__(self, rows: NDArray[np.intp]) -> "Features":
        return Features(self.logits[rows], self.states[rows], self.ngrams[rows])


@dataclass(frozen=True)
class Correction:
    """For one task."""

    bias: NDArray[Any]
    weight: NDArray[Any]
    """(The task's logits, then the states) x classes."""
    terms: NDArray[np.int64]
    """The hashes of the n-grams that the corrections had."""
    rarities: NDArray[Any]
    term_weight: NDArray[Any]

    def shift(self, logits: Floats, features: Features) -> Floats:
        ngrams = _weighed(features.ngrams, self.terms, self.rarities)
        dense = np.hstack([logits, features.states])
        return np.asarray(self.bias + dense @ self.weight + ngrams @ self.term_weight)


def fit_correction(
    head: Head, task: Task, rule: Rule, features: Features, targets: Floats, prior: Prior
) -> Correction:
    """`targets` has a 0 or 1 for each of the task's classes. The `rule` calibrates the result."""
    logits = _task_logits(head, task, features.logits)
    dense, classes = np.hstack([logits, features.states]), len(task.classes)
    width = max(features.states.shape[1], 1)
    spreads = features.states.std(axis=0)
    spreads += spreads.sum() / width / 10 + 1e-6  # a state that hardly varies stays small
    scales = np.append(np.full(classes, prior.slope), prior.states / np.sqrt(width) / spreads)
    centre = dense.mean(axis=0)
    scaled = ((dense - centre) * scales).astype(np.float32)
    terms, counts = np.unique(features.ngrams.indices.astype(np.int64), return_counts=True)
    terms, rarities = terms[counts > 1], 1 + np.log(len(targets) / counts[counts > 1])
    ngrams = prior.ngrams * _weighed(features.ngrams, terms, rarities)
    start = logits / rule.temperature + np.asarray(rule.biases or 0)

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
            logs = log_softmax(moved, axis=1)
            cost, errors = -targets * logs, np.exp(logs) - targets
        slopes = (
            prior.bias * errors.sum(axis=0),
            scaled.T @ errors.astype(np.float32),
            ngrams.T @ errors,
        )
        return cost.sum() + values @ values / 2, np.vstack(slopes).ravel() + values

    nothing = np.zeros((1 + len(scales) + len(terms)) * classes)
    best = minimize(
        loss, nothing, jac=True, method="L-BFGS-B", tol=1e-5, options={"maxiter": 200}
    ).x
    bias, weight, term_weight = parts(best * rule.temperature)
    weight = weight * scales[:, None]
    bias = prior.bias * bias[0] - centre @ weight
    return Correction(bias, weight, terms, rarities, prior.ngrams * term_weight)


def corrected(head: Head, corrections: Mapping[str, Correction], features: Features) -> Features:
    """With new logits, in which a task without a correction has the probabilities that it had."""
    parts = []
    for task in head.tasks:
        parts.append(logits := _task_logits(head, task, features.logits))
        if correction := corrections.get(task.name):
            parts[-1] = logits + correction.shift(logits, features)
    if head.is_merged:
        parts = [parts[0][:, :1], parts[0][:, 1:] + log_softmax(parts[1], axis=1)]
    return replace(features, logits=np.hstack(parts))


def save_corrections(corrections: Mapping[str, Correction], path: Path) -> None:
    arrays = {
        f"{task}/{field.name}": np.ascontiguousarray(getattr(correction, field.name))
        for task, correction in corrections.items()
        for field in fields(Correction)
    }
    save_file(arrays, path)


def load_corrections(path: Path) -> dict[str, Correction]:
    arrays = load_file(path)
    return {
        task: Correction(*(arrays[f"{task}/{field.name}"] for field in fields(Correction)))
        for task in {name.rpartition("/")[0] for name in arrays}
    }


def _task_logits(head: Head, task: Task, logits: Floats) -> Floats:
    """Those of a choice have a mean of 0, since only their differences mean anything."""
    if not head.is_merged:
        own = logits[:, head.sections[head.tasks.index(task)].outputs]
    elif task.parent:
        own = logits[:, 1:]
    else:
        own = np.column_stack([logits[:, 0], logsumexp(logits[:, 1:], axis=1)])
    return own if task.multi_label else own - own.mean(axis=1, keepdims=True)


def _weighed(ngrams: Any, terms: NDArray[np.int64], rarities: NDArray[Any]) -> Any:
    own = ngrams[:, terms].multiply(rarities).tocsr()
    return normalize(own) if len(terms) else own
