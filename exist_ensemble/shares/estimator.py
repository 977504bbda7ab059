"""One task's shares in any part of a survey, and the model's precision and recall."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.shares.ppi import Bounds, Floats, Labelled, Timed, share, trend, tuned_power
from exist_ensemble.shares.survey import Survey
from exist_ensemble.shares.tally import Cell
from exist_ensemble.tasks import Task

Indices = NDArray[np.intp]

_MOST_LEARNT = 0.01  # of a part or of its sample, which can move its share by a tenth of a point


class Estimator:
    """Each figure has a value for each of the task's labels.

    What no label speaks for is guessed at, and the interval allows for it to be anything: a skipped
    post, or a part or stratum without labels.
    """

    def __init__(self, survey: Survey, task: Task, sample: Labelled) -> None:
        self._every, self._labelled = survey.counts.every, survey.counts.sample
        self._scores = self._every.scores[:, survey.counts.tasks[task]]
        self._is_unbiased = survey.is_drawn_after_learning
        sampled = {cell.stratum for cell in self._labelled.cells}
        self._is_sampled = np.array([cell.stratum in sampled for cell in self._every.cells])
        self._truths = _filled(sample.truth, task)
        self._sample = sample = replace(sample, truth=self._truths[0])
        self._power = tuned_power(sample, sample.weights.sum())
        errors = sample.truth - self._power[:, None] * sample.scores
        error = np.average(errors, axis=1, weights=sample.weights)
        self._guesses = self._power * self._scores + error * self._every.posts[:, None]

    def uses_scores(self, cells: Indices, rows: Indices) -> bool:
        """A run's scores for the posts that it has learnt depend on which were labelled."""
        return self._is_unbiased or bool(
            self._every.learnt[cells].sum() <= _MOST_LEARNT * self._every.posts[cells].sum()
            and self._labelled.learnt[rows].sum() <= _MOST_LEARNT * len(rows)
        )

    def share(self, cells: Indices, rows: Indices, is_cautious: bool) -> Bounds:
        """Of the posts in these cells, of which the sample has these rows."""
        is_reached = self._is_sampled[cells] & bool(len(rows))
        reached, rest = cells[is_reached], cells[~is_reached]
        posts, unknown = self._every.posts[reached].sum(), self._every.posts[rest].sum()
        guess = self._guesses[rest].sum(axis=0)
        totals = np.array(np.broadcast_arrays(guess.clip(0, unknown), 0, unknown, 0, unknown))
        if posts:
            sample, mean = self._sample[rows], self._scores[reached].sum(axis=0) / posts
            power = tuned_power(sample, posts, self._power) * self.uses_scores(cells, rows)
            sample = replace(sample, truth=self._truths[..., rows])
            found = share(sample, posts, mean, power, is_cautious)
            totals += posts * np.array([*found.estimate, found.low[1], found.high[2]])
        return Bounds(*totals / (posts + unknown))

    def trend(self, time_of: Callable[[Cell], float]) -> Bounds | None:
        """The slope of the least-squares line through the posts that have a time.

        It is None unless there are labels from two periods.
        """
        every, own = (np.array([*map(time_of, s.cells)]) for s in (self._every, self._labelled))
        cells, rows = np.flatnonzero(~np.isnan(every)), np.flatnonzero(~np.isnan(own))
        if len({*own[rows]}) < 2:
            return None
        timed = Timed(
            every[cells],
            self._every.posts[cells],
            self._scores[cells],
            self._guesses[cells],
            self._is_sampled[cells],
        )
        sample = replace(self._sample, truth=self._truths)[rows]
        power = self._power * self.uses_scores(cells, rows)
        return trend(sample, own[rows], timed, power)


def precision_and_recall(
    sample: Labelled, flagged: NDArray[np.bool_]
) -> dict[str, tuple[int, float, float, float]]:
    """Of one label: how many labelled posts each concerns, its estimate, and its interval."""
    found = {}
    skipped, having = np.isnan(sample.truth), sample.truth == 1
    # For the interval, the model is wrong about every skipped post, or else right.
    truths = having, np.where(skipped, ~flagged, having), np.where(skipped, flagged, having)
    everyone = np.ones_like(skipped)
    for name in ("precision", "recall"):
        figures = []
        for truth, known in zip(truths, (~skipped, everyone, everyone), strict=True):
            concerned = (flagged if name == "precision" else truth) & known
            rows, right = np.flatnonzero(concerned), (truth & flagged).astype(np.float64)
            own = replace(sample, truth=right, scores=right)[rows]
            figures.append((len(rows), share(own, own.weights.sum(), is_part=True)))
        (count, middle), (_, worst), (_, best) = figures
        if count:
            found[name] = count, float(middle.estimate), float(worst.low), float(best.high)
    return found


def _filled(truth: Floats, task: Task) -> Floats:
    """3 x labels x posts: with each unknown label as the known ones have it, as 0, and as 1.

    A category is left out only where the task above applies, so it is like the others there.
    """
    is_unknown = np.isnan(truth)
    like = ~is_unknown[0] & ~(truth[: task.first_class] == 1).any(axis=0)
    usual = truth[:, like].sum(axis=1, keepdims=True) / max(like.sum(), 1)
    return np.array([np.where(is_unknown, each, truth) for each in (usual, 0, 1)])
