"""A label's share of a finite collection, by prediction-powered inference. Pure numpy.

The estimate is that of PPI++ (Angelopoulos, Duchi and Zrnic 2023): the mean score of all the posts,
times a tuned power, plus the sample's mean error. The interval is not their normal one, which
fails for a rare label or a small group. It is a binomial one at the effective sample size (Korn
and Graubard 1998).

The last axis of an array is the labelled posts. Any before it are separate problems, such as
labels or simulated samples.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtrit

Floats = NDArray[np.float64]

_TAIL = 0.025
_TINY = 1e-12
_MOST_POWER = 2  # PPI++ stops at 1, but a model on new data often spreads its scores too little
_POOLING = 2  # the scores' sum of squares at which a part's own power weighs as the whole's does
_UNSEEN_ERRORS = 1  # imagined, so that a model with no mistake in the sample is not taken on trust
_FEW = 3  # of the rarer answer, below which Wilson's interval is too short


@dataclass(frozen=True)
class Labelled:
    """A simple random sample from each stratum, or what of it falls in one part of the posts."""

    truth: Floats
    """1 where the person gave the label, and otherwise 0."""
    scores: Floats
    weights: Floats
    """How many posts each stands for. It is 0 outside the part."""
    strata: NDArray[np.intp]
    """Each one's place in `drawn`, which is the same for every problem."""
    drawn: NDArray[np.intp]
    """How many were labelled in each stratum, in the part or not."""

    def within(self, part: NDArray[Any]) -> "Labelled":
        return replace(self, weights=self.weights * part)

    def __getitem__(self, rows: NDArray[np.intp]) -> "Labelled":
        """As `within`, and quicker, for a part that is the same in every problem."""
        truth, scores, weights = (a[..., rows] for a in (self.truth, self.scores, self.weights))
        return Labelled(truth, scores, weights, self.strata[rows], self.drawn)


@dataclass(frozen=True)
class Interval:
    """95%, with a value for each problem."""

    estimate: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Bounds:
    """An interval that also allows for labels that are unknown."""

    estimate: Floats
    least: Floats
    most: Floats
    """What the estimate would be with the worst of those labels, each way."""
    low: Floats
    high: Floats

    def __sub__(self, other: "Bounds") -> "Bounds":
        """Of two parts without a post in common. The interval is Newcombe's (1998)."""
        least, most = self.least - other.most, self.most - other.least
        low = least - np.hypot(self.least - self.low, other.high - other.most)
        high = most + np.hypot(self.high - self.most, other.least - other.low)
        # An end at 0 or 1 may be the truth itself, so the two errors need not offset each other.
        low = np.where((self.low <= 0) | (other.high >= 1), self.low - other.high, low)
        high = np.where((self.high >= 1) | (other.low <= 0), self.high - other.low, high)
        return Bounds(self.estimate - other.estimate, least, most, low, high)


@dataclass(frozen=True)
class Timed:
    """Every post that has a time, in cells that each have one time and one stratum."""

    times: Floats
    posts: NDArray[np.number]
    scores: Floats
    """Their sum, by cell and label."""
    guesses: Floats
    """How many of them have the label, for a cell of which the sample says nothing."""
    is_sampled: NDArray[np.bool_]
    """Whether the stratum has a labelled post."""


class _Design:
    """Weighted means, and their sampling variance without replacement."""

    def __init__(self, sample: Labelled, posts: Floats | float) -> None:
        self._shares = sample.weights / np.maximum(sample.weights.sum(-1, keepdims=True), _TINY)
        stood_for = np.maximum(self._shares * np.asarray(posts)[..., None], 1)
        self._leverage = self._shares * np.sqrt(1 - 1 / stood_for)
        present, self._strata = np.unique(sample.strata, return_inverse=True)
        self._drawn = sample.drawn[present]
        self.size = (self._shares > 0).any(-1) / np.maximum((self._shares**2).sum(-1), _TINY)
        """Kish's: the number of labels, less for unequal weights."""
        self.unit_variance = np.maximum((self._leverage**2).sum(-1), _TINY)
        """That of the mean of values whose own variance is 1."""

    def mean(self, values: Floats) -> Floats:
        return np.asarray((self._shares * values).sum(-1))

    def products(self, first: Floats, second: Floats) -> Floats:
        """The covariance of two means, scaled to be a sum of products over `size` posts."""
        pair = (self._deviations(first) * self._deviations(second)).sum(-1)
        return np.asarray(pair / self.unit_variance * self.size)

    def _deviations(self, values: Floats) -> Floats:
        """From the stratum's mean, where it has two labels. Posts outside the part count as 0."""
        terms = self._leverage * (values - self.mean(values)[..., None])
        drawn, in_stratum = self._drawn, self._strata[:, None] == np.arange(len(self._drawn))
        means = terms @ in_stratum / drawn * (drawn > 1)
        bessel = np.sqrt(drawn / np.maximum(drawn - 1, 1))
        absent = means * np.sqrt(drawn - in_stratum.sum(axis=0))
        own = (terms - means[..., self._strata]) * bessel[self._strata]
        return np.concatenate([own, absent * bessel], axis=-1)


def tuned_power(sample: Labelled, posts: Floats | float, whole: Floats | None = None) -> Floats:
    """The scores' weight that gives the least variance, which is 0 for a useless model.

    A part's few labels say little about it, so it is drawn towards that of the `whole`.
    """
    design, pooling = _Design(sample, posts), _TINY if whole is None else _POOLING
    together = design.products(sample.truth, sample.scores)
    spread = design.products(sample.scores, sample.scores)
    prior = 0 if whole is None else pooling * whole
    return np.asarray(np.clip((together + prior) / (spread + pooling), 0, _MOST_POWER))


def share(
    sample: Labelled,
    posts: Floats | float,
    mean_score: Floats | float = 0,
    power: Floats | float = 0,
    is_part: bool = False,
) -> Interval:
    """Of `posts` posts whose scores have this mean. With no `power`, it is from the labels alone.

    Many parts are reported at once, so each gets Clopper and Pearson's cautious interval.
    """
    design = _Design(sample, posts)
    errors = sample.truth - np.asarray(power)[..., None] * sample.scores
    # The labelled posts are known for certain, which settles a part that is labelled throughout.
    inside = sample.weights > 0
    least = (inside * sample.truth).sum(-1) / np.maximum(posts, _TINY)
    most = np.maximum(1 - (inside * (1 - sample.truth)).sum(-1) / np.maximum(posts, _TINY), least)
    estimate = np.clip(power * mean_score + design.mean(errors), least, most)

    binomial = design.size * estimate * (1 - estimate)
    design_effect = (design.products(errors, errors) + _UNSEEN_ERRORS) / (binomial + _UNSEEN_ERRORS)
    size = (design.size > 0) / (design.unit_variance * design_effect)
    is_cautious = is_part | (design.size * np.minimum(estimate, 1 - estimate) < _FEW)
    low, high = np.where(is_cautious, _clopper_pearson(estimate, size), _wilson(estimate, size))
    # Scores alone never prove that any post has the label, or that any lacks it.
    low, high = np.where(least > 0, low, 0), np.where(most < 1, high, 1)
    return Interval(estimate, np.clip(low, least, estimate), np.clip(high, estimate, most))


def trend(sample: Labelled, times: Floats, every: Timed, power: Floats) -> Bounds:
    """The slope of the least-squares line. `times` are the sample's.

    A few stray dates can outweigh all the others, and the sample says nothing of them. So a post
    from before or after all the labelled ones may have any label, as in a stratum with none.
    """
    posts = every.posts
    centre = np.average(every.times, weights=posts)
    centred = every.times - centre
    weights = centred / (posts @ centred**2)  # of each post's label in the slope
    is_reached = every.is_sampled & (times.min() <= every.times) & (every.times <= times.max())
    inside, outside = weights * is_reached, weights * ~is_reached
    totals = posts @ inside, posts @ (inside * centred), inside @ every.scores
    found = _slope(sample, times - centre, *totals, power)
    guess = outside @ every.guesses
    least, most = posts @ np.minimum(outside, 0), posts @ np.maximum(outside, 0)
    return Bounds(
        found.estimate + guess.clip(least, most),
        *(found.least + least, found.most + most, found.low + least, found.high + most),
    )


def _slope(
    sample: Labelled, times: Floats, total: float, moment: float, scores: Floats, power: Floats
) -> Bounds:
    """A weighted sum of every post's label, whose weights are linear in time, as a slope's are.

    `total`, `moment` and `scores` are that sum of ones, of the times and of the scores. The errors'
    line in the sample gives the rest. The truth has three layers: a guess at unknown labels, their
    least and their most.
    """
    design = np.array([np.ones_like(times), times])
    solved = np.linalg.solve(design * sample.weights @ design.T, design * sample.weights)
    weights, leverage = np.array([total, moment]) @ solved, (design * solved).sum(axis=0)
    truth, least, most = sample.truth
    errors = truth - power[..., None] * sample.scores
    estimate = power * scores + errors @ weights
    residuals = (errors - errors @ solved.T @ design) / np.maximum(1 - leverage, 0.1)  # as in HC3
    squares = weights**2 * (1 - 1 / sample.weights)
    typical = squares @ squares / max(squares.sum(), _TINY**4)  # the weight of an unseen error
    variance = residuals**2 @ squares + _UNSEEN_ERRORS * typical
    # The few posts that are far from the others in time may carry most of the weight.
    margin = -stdtrit(max(squares.sum() / max(typical, _TINY**4), 1), _TAIL) * np.sqrt(variance)
    moves = np.array([least - truth, most - truth]) * weights
    least, most = estimate + moves.min(axis=0).sum(-1), estimate + moves.max(axis=0).sum(-1)
    return Bounds(estimate, least, most, least - margin, most + margin)


def labels_needed(labelled: int, posts: int, width: float, wanted: float) -> int:
    """About how many more narrow an interval to `wanted`. The variance falls as 1/n - 1/N."""
    if width <= wanted or labelled >= posts:
        return 0
    # With no labels there is nothing to go by but the worst case, a share of a half.
    unit = width**2 / (1 / labelled - 1 / posts) if labelled else ndtri(_TAIL) ** 2
    return min(int(np.ceil(1 / (wanted**2 / unit + 1 / posts))), posts) - labelled


def _wilson(estimate: Floats, size: Floats) -> tuple[Floats, Floats]:
    added = ndtri(_TAIL) ** 2
    centre = size * estimate + added / 2
    half = np.sqrt(added * (size * estimate * (1 - estimate) + added / 4))
    return (centre - half) / (size + added), (centre + half) / (size + added)


def _clopper_pearson(estimate: Floats, size: Floats) -> tuple[Floats, Floats]:
    def low(having: Floats) -> Floats:
        bound = betaincinv(np.maximum(having, _TINY), size - having + 1, _TAIL)
        return np.where(having > _TINY, bound, 0)

    size = np.minimum(size, 1e8)  # a part that is labelled throughout has no limit
    return low(size * estimate), 1 - low(size * (1 - estimate))
