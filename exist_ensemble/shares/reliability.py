"""How far coders agree, beyond chance, on nominal labels. Pure numpy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.shares.ppi import Floats

_DRAWS = 2000
_IMAGINED = 2  # posts with labels at random, so that no disagreement in a few proves nothing


@dataclass(frozen=True)
class Reliability:
    """One task's item of `agreement --json`. With one label throughout, chance is all there is."""

    posts: int
    """Those that two or more coders labelled."""
    agreement: float
    """The share of a post's pairs of coders who gave the same label, averaged over the posts."""
    kappa: float | None
    """Cohen's, for two coders."""
    alpha: float | None
    """Krippendorff's."""
    low: float | None
    high: float | None
    """The ends of alpha's 95% interval."""


def reliability(codes: NDArray[np.intp]) -> Reliability:
    """From posts x coders: each label's number, or -1 for none. Every post has two or more."""
    given = codes[..., None] == np.unique(codes[codes >= 0])
    votes = given.sum(axis=1)
    coders, labels = votes.sum(axis=1), votes.shape[1]
    agreement = float(((votes * (votes - 1)).sum(axis=1) / (coders * (coders - 1))).mean())
    if labels == 1:
        return Reliability(len(codes), 1.0, None, None, None, None)
    chance = given[:, 0].mean(axis=0) @ given[:, 1].mean(axis=0)
    kappa = _rounded((agreement - chance) / (1 - chance)) if codes.shape[1] == 2 else None
    patterns, counts = np.unique(votes, axis=0, return_counts=True)
    alpha = float(_alpha(patterns, counts))
    # The Bayesian bootstrap over posts (Rubin 1981), with a prior on the commonest labels' pairs.
    common = np.eye(labels)[np.argsort(-votes.sum(axis=0))[:10]]
    pairs = (common[:, None] + common).reshape(-1, labels)
    shapes = np.append(counts, np.full(len(pairs), _IMAGINED / len(pairs)))
    weights = np.random.default_rng(0).gamma(shapes, size=(_DRAWS, len(shapes)))
    low, high = np.quantile(_alpha(np.vstack([patterns, pairs]), weights), [0.025, 0.975])
    figures = map(_rounded, (alpha, min(low, alpha), max(high, alpha)))
    return Reliability(len(codes), _rounded(agreement), kappa, *figures)


def _alpha(votes: NDArray[np.number], weights: NDArray[np.number]) -> Floats:
    """`votes` is kinds of post x labels, and the last axis of `weights` counts each kind."""
    coders, totals = votes.sum(axis=1), weights @ votes
    observed = weights @ ((coders**2 - (votes**2).sum(axis=1)) / (coders - 1))
    size = totals.sum(axis=-1)
    return np.asarray(1 - (size - 1) * observed / (size**2 - (totals**2).sum(axis=-1)))


def _rounded(value: float) -> float:
    return round(float(value), 6) + 0.0
