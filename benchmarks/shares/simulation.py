"""Many samples from one collection whose labels are all known, estimated at once."""

from dataclasses import dataclass, replace

import numpy as np

from exist_ensemble.shares.design import turns
from exist_ensemble.shares.ppi import Bounds, Labelled, Timed, share, trend, tuned_power


@dataclass(frozen=True)
class Result:
    posts: int
    share: float
    coverage: float
    width: float
    width_of_labels_alone: float
    """Of the same kind of interval, with no power."""

    @property
    def narrower(self) -> float:
        return 1 - self.width / self.width_of_labels_alone


class Simulation:
    def __init__(self, truth, scores, size, strata=None, samples=1000, seed=0):
        self.truth, self.scores, random = truth.astype(float), scores, np.random.default_rng(seed)
        strata = np.unique(0 * truth if strata is None else strata, return_inverse=True)[1]
        posts = np.bincount(strata)
        drawn = np.bincount(turns(posts, 0 * posts, size), minlength=len(posts))
        members = (np.flatnonzero(strata == each) for each in range(len(posts)))
        self.rows = np.hstack(
            [
                np.array([random.choice(own, count, replace=False) for _ in range(samples)])
                for own, count in zip(members, drawn, strict=True)
            ]
        )
        own = strata[self.rows[0]]
        seen = self.truth[self.rows], scores[self.rows]
        self.sample = Labelled(*seen, (posts / drawn)[own], own, drawn)
        self.power = tuned_power(self.sample, len(truth))

    def of(self, part=None) -> Result:
        """`part` marks the posts of a group or period."""
        inside = np.ones(len(self.truth), bool) if part is None else part
        true = self.truth[inside].mean()
        found, alone = (self._share(inside, part is not None, scored) for scored in (True, False))
        widths = (float(np.mean(each.high - each.low)) for each in (found, alone))
        return Result(int(inside.sum()), float(true), _coverage(found, true), *widths)

    def difference(self, first, second) -> float:
        """The coverage of one part's share less another's."""
        parts = (self._share(part, is_part=True) for part in (first, second))
        one, other = (Bounds(*[each.estimate] * 3, each.low, each.high) for each in parts)
        return _coverage(one - other, self.truth[first].mean() - self.truth[second].mean())

    def trend(self, times) -> float:
        """The coverage of the least-squares slope."""
        ones, by_label = np.ones(len(times)), self.scores[:, None]
        every = Timed(times, ones, by_label, by_label, ones > 0)  # a guess moves no bound
        true, covered = np.polyfit(times, self.truth, 1)[0], []
        for rows, power in zip(self.rows, self.power[:, None], strict=True):
            truth, scores = self.truth[rows], self.scores[rows]
            sample = replace(self.sample, truth=np.array([[truth]] * 3), scores=scores[None])
            covered.append(_coverage(trend(sample, times[rows], every, power), true))
        return float(np.mean(covered))

    def _share(self, inside, is_part, scored=True):
        sample, posts = self.sample.within(inside[self.rows]), inside.sum()
        power = tuned_power(sample, posts, self.power) * scored
        return share(sample, posts, self.scores[inside].mean(), power, is_part)


def _coverage(found, true) -> float:
    return float(np.mean((found.low <= true + 1e-9) & (true - 1e-9 <= found.high)))
