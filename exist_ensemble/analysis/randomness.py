"""Signs that labelled posts are not a simple random sample, whatever their file says."""

from collections import Counter

import numpy as np

from exist_ensemble.analysis.tally import Tally

# Both tests use Bernstein's bound, which holds for rare groups and skewed scores alike.
_FALSE_ALARMS = 1e-4


def favours_groups(counts: Tally) -> bool:
    sizes: Counter[str] = Counter()
    for cell, posts in zip(counts.every.cells, counts.every.posts, strict=True):
        sizes[cell.group] += int(posts)
    drawn, size = Counter(cell.group for cell in counts.sample.cells), len(counts.ids)
    shares = ((drawn[name] / size, posts / sizes.total()) for name, posts in sizes.items())
    return any(_is_unlikely(own - p, p * (1 - p), size, len(sizes)) for own, p in shares)


def favours_scores(counts: Tally) -> bool:
    """Such as the posts that were flagged, or those that the model was unsure of."""
    posts, scores = counts.every.posts.sum(), counts.sample.scores
    means, squares = counts.every.scores.sum(axis=0) / posts, counts.squares / posts
    doubts = 4 * (means - squares)  # from 0 to 1, so their variance is at most a coin's
    gaps = np.append(scores.mean(0) - means, 4 * (scores * (1 - scores)).mean(0) - doubts)
    variances = np.append(squares - means**2, doubts * (1 - doubts))
    pairs = zip(gaps, variances, strict=True)
    return any(_is_unlikely(gap, variance, len(scores), len(gaps)) for gap, variance in pairs)


def _is_unlikely(gap: float, variance: float, size: int, tests: int) -> bool:
    """For the mean of `size` values from 0 to 1 to lie this far from the collection's."""
    allowed = np.log(2 * tests / _FALSE_ALARMS) * (2 * max(variance, 0) + 2 * abs(gap) / 3)
    return bool(size * gap**2 > allowed + 1e-9)
