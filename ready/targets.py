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
_PASSES = 3
_REPLAYED = 0.13
_HARMLESS_ROWS = 5_000
# Raises the middle grades. So few of the real Spanish posts are sexist that the student would
# otherwise learn to doubt any.
_SPANISH_POWER = 0.65
_DOUBT = 0.04  # in a written post's label, which has no grade to soften it


def key(text: str) -> str:
    """A post's name in `GRADES_FILE`, which holds no text."""
    return sha256(text.encode()).hexdigest()[:12]


def graded(posts: pd.DataFrame, file: Path = GRADES_FILE) -> pd.DataFrame:
    """Those that the teacher has read, with its `grade` and its category's first `letter`."""
    grades = pd.read_csv(file, sep="\t", dtype={"key": str}, keep_default_na=False)
    return posts.assign(key=posts.text.map(key)).merge(grades, on="key")


def training_rows(real: pd.DataFrame, written: pd.DataFrame) -> pd.DataFrame:
    """One epoch, in which a plainly harmless post with no label of its own comes only once."""
    real = graded(real)
    again = real[(real.grade >= _DOUBTFUL_GRADE) | real.category.notna()]
    repeated = [with_teacher(again)] * (_PASSES - 1) + [smoothed(written)] * _PASSES
    return pd.concat([with_teacher(real), *repeated])


def second_rows(first: pd.DataFrame, polar: pd.DataFrame, harmless: pd.DataFrame) -> pd.DataFrame:
    """Some of the `first` rows go with the new ones, so that they are not forgotten."""
    plain = harmless[~harmless.text.isin(first.text)].sample(_HARMLESS_ROWS, random_state=0)
    again = first.sample(frac=_REPLAYED, random_state=0)
    return pd.concat([again, smoothed(plain), *[smoothed(polar)] * _PASSES])


def with_teacher(posts: pd.DataFrame) -> pd.DataFrame:
    """For `graded` posts. The category is the annotators', else the teacher's, else any."""
    power = np.where(posts.language == "es", _SPANISH_POWER, 1)
    teacher = ((posts.grade / TOP_GRADE) ** power).clip(0.005, 0.98)
    weight = _ANNOTATORS_WEIGHT * posts.sexist.notna()
    yes = (weight * (posts.sexist == "yes") + (1 - weight) * teacher).to_numpy(float)[:, None]
    letters = posts.category.where(posts.category.isin(CATEGORIES), posts.letter).str[:1]
    named = np.column_stack([letters == name[0] for name in CATEGORIES])
    kinds = np.where(named.any(axis=1, keepdims=True), named, 1 / len(CATEGORIES))
    return _table(posts, np.hstack([1 - yes, yes * kinds]))


def smoothed(posts: pd.DataFrame) -> pd.DataFrame:
    one_hot = np.column_stack([posts.category == name for name in _CLASSES])
    even = np.array([0.5, *[0.5 / len(CATEGORIES)] * len(CATEGORIES)])
    return _table(posts, (1 - _DOUBT) * one_hot + _DOUBT * even)


def _table(posts: pd.DataFrame, shares: np.ndarray) -> pd.DataFrame:
    rows = shares.round(4).tolist()
    return posts[["text", "language"]].assign(
        sexist_scores=[{"no": row[0], "yes": round(1 - row[0], 4)} for row in rows],
        category_scores=[dict(zip(_CLASSES, row, strict=True)) for row in rows],
    )
