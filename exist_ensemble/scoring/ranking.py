"""Several systems' answers to the same posts: their order, and which gaps are more than chance."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from exist_ensemble.errors import ExistError, expected
from exist_ensemble.scoring.aligned import AlignedLabels, Labels
from exist_ensemble.scoring.bootstrap import Interval, resampled
from exist_ensemble.scoring.icm import Floats


@dataclass(frozen=True)
class Difference:
    first: int
    second: int
    gap: Interval
    """The first system's score minus the second's."""
    p: float
    p_holm: float
    """Corrected for the number of pairs."""


@dataclass(frozen=True)
class Ranking:
    order: list[int]
    """The systems' numbers, the best first."""
    scores: list[Interval]
    differences: list[Difference]
    """Of every pair, since which system is the best was not known beforehand."""


def ranking_metric(asked: str | None, known: Collection[str], task: str) -> str:
    """By default ICM where it applies, and else macro-F1."""
    if not asked:
        for metric in (each for each in ("icm", "macro_f1", "icm_soft") if each in known):
            return metric
        raise ExistError(f"There are no {task} labels of one kind, hard or soft, to score.")
    if (metric := asked.strip().lower().replace("-", "_")) not in known:
        raise ExistError(f"{task} has no metric {asked!r} here. {expected(metric, known)}")
    return metric


def direction(metric: str) -> int:
    return -1 if metric == "cross_entropy" else 1


def rank(systems: Sequence[AlignedLabels], metric: str) -> Ranking:
    """All meet the same resamples, so that the differences are paired."""
    systems, rows = [_for_metric(each, metric) for each in systems], np.arange(len(systems[0]))
    samples = resampled(rows)
    values = np.array([each.scores(rows)[metric] for each in systems])
    drawn = np.array([[s.scores(own).get(metric, np.nan) for s in systems] for own in samples])
    drawn = drawn[~np.isnan(drawn).any(axis=1)]
    order = np.argsort(-direction(metric) * values, kind="stable").tolist()
    pairs = list(combinations(order, 2))
    gaps = [(values[a] - values[b], drawn[:, a] - drawn[:, b]) for a, b in pairs]
    p = [_p_value(*gap, systems[a], systems[b]) for gap, (a, b) in zip(gaps, pairs, strict=True)]
    return Ranking(
        order,
        [Interval.of(*each) for each in zip(values, drawn.T, strict=True)],
        [
            Difference(*pair, Interval.of(*gap), *both)
            for pair, gap, *both in zip(pairs, gaps, p, holm(p), strict=True)
        ],
    )


def holm(p: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which holds however the tests depend on each other."""
    order = np.argsort(p)
    corrected = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1))
    return [min(float(each), 1.0) for each in corrected[np.argsort(order)]]


def _for_metric(system: AlignedLabels, metric: str) -> AlignedLabels:
    """Without its soft labels if the metric ignores them."""
    hard = replace(system, predicted=Labels(system.predicted.hard, 0 * system.predicted.soft))
    return hard if metric in hard.scores(np.arange(len(hard))) else system


def _p_value(gap: float, drawn: Floats, first: AlignedLabels, second: AlignedLabels) -> float:
    """Two-sided, from the bootstrap's standard error.

    Counting resamples could not give the small values that many comparisons need. Where few
    answers differ, it is no less than the least that swapping those answers could give.
    """
    from scipy.special import ndtr

    ours, theirs = first.predicted, second.predicted
    differing = int(((ours.hard != theirs.hard) | (ours.soft != theirs.soft)).any(axis=1).sum())
    normal = 2 * float(ndtr(-abs(gap) / max(drawn.std(), 1e-12)))
    return min(max(normal, 2.0 ** (1 - differing)), 1.0)
