"""What the student learns for each post: its own label, the teacher's scores, or half of each."""

import numpy as np
import pandas as pd

from ready.sources import CATEGORIES

_CLASSES = ["none", *CATEGORIES]
_DOUBT = 0.04  # in a written post's label, which has no teacher to soften it


def with_teacher(posts: pd.DataFrame, teacher: np.ndarray) -> pd.DataFrame:
    """`teacher` has each post's probabilities of `none` and the categories."""
    own = _one_hot(posts)
    # Reddit's annotators say whether, and the teacher says which category.
    is_yes, kinds = (posts.sexist == "yes").to_numpy(), teacher[:, 1:]
    whether = np.column_stack([~is_yes, is_yes[:, None] * kinds / kinds.sum(axis=1, keepdims=True)])
    own = np.where(own.any(axis=1, keepdims=True), own, whether)
    return _table(
        posts, np.where(posts.sexist.isna().to_numpy()[:, None], teacher, (own + teacher) / 2)
    )


def smoothed(posts: pd.DataFrame) -> pd.DataFrame:
    even = np.array([0.5, *[0.5 / len(CATEGORIES)] * len(CATEGORIES)])
    return _table(posts, (1 - _DOUBT) * _one_hot(posts) + _DOUBT * even)


def _one_hot(posts: pd.DataFrame) -> np.ndarray:
    return np.column_stack([posts.category == name for name in _CLASSES]).astype(float)


def _table(posts: pd.DataFrame, shares: np.ndarray) -> pd.DataFrame:
    rows = shares.clip(0, 1).round(4).tolist()
    return posts[["text", "language"]].assign(
        sexist_scores=[{"no": row[0], "yes": round(1 - row[0], 4)} for row in rows],
        category_scores=[dict(zip(_CLASSES, row, strict=True)) for row in rows],
    )
