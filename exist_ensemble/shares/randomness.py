"""Signs that labelled posts are not a random sample, whatever their file says."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.shares.tally import Tally

_FALSE_ALARMS = 1e-4
_CUTS = np.linspace(0.05, 0.95, 19)
_MOST_VALUES, _MOST_COLUMNS, _MOST_CHARACTERS = 100, 100, 40

PLACE, SCORES = "their place in the file", "the model's scores"


def unlike_the_rest(counts: Tally, ignored: Sequence[str] = ()) -> str | None:
    """What sets the labelled posts apart from the others of their strata, if anything does.

    A count in a random sample is hypergeometric, and so a sum of independent trials. Bernstein's
    bound therefore holds for it, in rare groups too.
    """
    posts, numbers = [*counts.labelled, *counts.others], dict[object, int]()
    strata = np.array([numbers.setdefault(post.cell.stratum, len(numbers)) for post in posts])
    size, pooled = len(counts.labelled), np.bincount(strata)
    drawn = np.bincount(strata[:size], minlength=len(pooled))
    spread = drawn * (pooled - drawn) / np.maximum(pooled - 1, 1)
    evidence: list[tuple[float, str]] = []
    for name, values in (pair for pair in _features(counts) if pair[0] not in ignored):
        for having in _splits(values):
            shares = np.bincount(strata, having) / pooled
            gap, variance = abs(having[:size].sum() - drawn @ shares), spread @ (shares - shares**2)
            evidence.append((gap**2 / (2 * variance + 2 * gap / 3 + 1e-9), name))
    most, name = max(evidence, key=lambda pair: pair[0], default=(0, ""))
    return name if most > np.log(2 * max(len(evidence), 1) / _FALSE_ALARMS) else None


def _features(counts: Tally) -> Iterator[tuple[str, NDArray[Any]]]:
    posts = [*counts.labelled, *counts.others]
    yield PLACE, np.array([post.place for post in posts])
    labels = counts.sample.scores.shape[1]
    scores = np.array([post.values[-labels:] for post in posts])[
        :, next(iter(counts.tasks.values()))
    ]
    for values in (*scores.T, scores.max(axis=1)):
        yield SCORES, values
    yield "their period", np.array([post.cell.period for post in posts])
    yield "their length", np.array([len(post.record.cells["text"]) for post in posts])
    answers = {"id", "learnt", *(task.name for task in counts.tasks)}
    kept = (c for c in posts[0].record.cells if c not in answers and "_scores" not in c)
    for column in [*kept][:_MOST_COLUMNS]:
        values = np.array([post.record.cells[column][:_MOST_CHARACTERS] for post in posts])
        with suppress(ValueError):
            values = np.nan_to_num(np.where(values == "", "0", values).astype(float))
        yield f"the column {column!r}", values


def _splits(values: NDArray[Any]) -> Iterator[NDArray[np.bool_]]:
    """Those up to each of some cuts, and those with each common value."""
    ranks = np.unique(values, return_inverse=True)[1]
    yield from (ranks <= cut for cut in np.unique(np.quantile(ranks, _CUTS, method="lower")))
    common = Counter(ranks.tolist()).most_common(_MOST_VALUES)
    yield from (ranks == rank for rank, count in common if count >= 10)
