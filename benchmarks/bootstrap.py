"""A statistic of some rows, with the middle 95% of its values on bootstrap resamples of them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]


def interval(statistic: Callable[[Rows], float], rows: Rows, resamples: int) -> dict[str, float]:
    random = np.random.default_rng(0)
    values = [statistic(random.choice(rows, len(rows))) for _ in range(resamples)]
    figures = statistic(rows), *np.quantile(values, [0.025, 0.975])
    return dict(zip(("value", "low", "high"), (round(float(f), 4) for f in figures), strict=True))
