"""What the student learns for each post: the teacher's grade, its own label, or some of each."""

from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from ready.sources import CATEGORIES

GRADES_FILE = Path(__file__).with_name("grades.tsv")
TOP_GRADE = 9

_CLASSES = ["none", *CATEGORIES]
_ANNOTATORS_WEIGHT = 0.6
_DOUBTFUL_GRADE = 2
_DOUBT = 0.04  # in a written post's label, which has no grade to soften it


def key(text: str) -> str:
    """A post's name in `GRADES_FILE`, which holds no text."""
    return sha256(text.encode()).hexdigest()[:12]


def graded(posts: pd.DataFrame, file: Path = GRADES_FILE) -> pd.DataFrame:
    """Those that the teacher has read, with its `grade` and its category's first `letter`."""
    grades = pd.read_csv(file, sep="\t", dtype={"key": str}, keep_default_na=False)
    return posts.assign(key=posts.text.map(key)).merge(grades, on="key")


def training_rows(real: pd.DataFrame, written: pd.DataFrame) -> pd.DataFrame:
    """One epoch. Every post comes twice, but for the plainly harmless ones that have no label."""
    real = graded(real)
    again = real[(real.grade >= _DOUBTFUL_GRADE) | real.category.notna()]
    return pd.concat([with_teacher(real), with_teacher(again), *[smoothed(written)] * 2])


def with_teacher(posts: pd.DataFrame) -> pd.DataFrame:
    """For `graded` posts. Where the teacher names no category, all are as likely."""
    named = np.column_stack([posts.letter == name[0] for name in CATEGORIES])
    kinds = np.where(named.any(axis=1, keepdims=True), named, 1 / len(CATEGORIES))

    def shares(sexist: pd.Series) -> np.ndarray:
        yes = sexist.to_numpy(float)[:, None]
        return np.hstack([1 - yes, yes * kinds])

    teacher, own = shares((posts.grade / TOP_GRADE).clip(0.005, 0.98)), _one_hot(posts)
    # Reddit's annotators say whether, and the teacher says which category.
    own = np.where(own.any(axis=1, keepdims=True), own, shares(posts.sexist == "yes"))
    weight = _ANNOTATORS_WEIGHT * posts.sexist.notna().to_numpy()[:, None]
    return _table(posts, weight * own + (1 - weight) * teacher)


def smoothed(posts: pd.DataFrame) -> pd.DataFrame:
    even = np.array([0.5, *[0.5 / len(CATEGORIES)] * len(CATEGORIES)])
    return _table(posts, (1 - _DOUBT) * _one_hot(posts) + _DOUBT * even)


def _one_hot(posts: pd.DataFrame) -> np.ndarray:
    return np.column_stack([posts.category == name for name in _CLASSES]).astype(float)


def _table(posts: pd.DataFrame, shares: np.ndarray) -> pd.DataFrame:
    rows = shares.round(4).tolist()
    return posts[["text", "language"]].assign(
        sexist_scores=[{"no": row[0], "yes": round(1 - row[0], 4)} for row in rows],
        category_scores=[dict(zip(_CLASSES, row, strict=True)) for row in rows],
    )
