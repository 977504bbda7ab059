"""Statistics of some rows, with the middle 95% of their values on bootstrap resamples."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Rows = NDArray[np.intp]

RESAMPLES = 1000


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, drawn: ArrayLike) -> "Interval":
        """`drawn` are its values on the resamples."""
        return cls(float(value), *np.quantile(np.asarray(drawn), [0.025, 0.975]).tolist())


def resampled(rows: Rows, resamples: int | None = None) -> Iterator[Rows]:
    """The same ones at every call."""
    random = np.random.default_rng(0)
    return (random.choice(rows, len(rows)) for _ in range(resamples or RESAMPLES))


def intervals(
    statistics: Callable[[Rows], Mapping[str, float]],
    rows: Rows,
    resamples: int | None = None,
    digits: int = 4,
) -> dict[str, dict[str, float]]:
    """A resample that lacks a statistic does not count for it."""
    drawn, result = [*map(statistics, resampled(rows, resamples))], {}
    for name, value in statistics(rows).items():
        interval = Interval.of(value, [each[name] for each in drawn if name in each] or [value])
        result[name] = {key: round(figure, digits) for key, figure in asdict(interval).items()}
    return result
