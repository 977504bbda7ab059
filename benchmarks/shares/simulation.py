"""Many samples from one collection whose labels are all known, estimated at once."""

from dataclasses import dataclass

import numpy as np

from exist_ensemble.analysis.design import turns
from exist_ensemble.analysis.ppi import Labelled, share, tuned_power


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
        sample, posts = self.sample.within(inside[self.rows]), inside.sum()
        mean, true = self.scores[inside].mean(), self.truth[inside].mean()
        power = tuned_power(sample, posts, self.power)
        found, alone = (share(sample, posts, mean, each, part is not None) for each in (power, 0))
        covered = (found.low <= true + 1e-9) & (true - 1e-9 <= found.high)
        widths = (float(np.mean(each.high - each.low)) for each in (found, alone))
        return Result(int(posts), float(true), float(covered.mean()), *widths)
