"""Statistics of some rows, with the middle 95% of their values on bootstrap resamples."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]

RESAMPLES = 1000


def intervals(
    statistics: Callable[[Rows], Mapping[str, float]], rows: Rows, resamples: int | None = None
) -> dict[str, dict[str, float]]:
    random = np.random.default_rng(0)
    drawn = [statistics(random.choice(rows, len(rows))) for _ in range(resamples or RESAMPLES)]
    result = {}
    for name, value in statistics(rows).items():
        low, high = np.quantile(
            [each[name] for each in drawn if name in each] or [value], [0.025, 0.975]
        )
        figures = {"value": value, "low": low, "high": high}
        result[name] = {key: round(float(figure), 4) for key, figure in figures.items()}
    return result
