"""How a sample was drawn, in words that travel with it in a column of its own."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.errors import ExistError, listed

COLUMN = "drawn"
_RANDOM, _STRATIFIED, _TRAINING = "at random", "at random within each", "for training"


@dataclass(frozen=True)
class Design:
    for_training: bool = False
    by: str = ""
    """The column whose values are the strata."""

    def __str__(self) -> str:
        return (
            _TRAINING if self.for_training else f"{_STRATIFIED} {self.by}" if self.by else _RANDOM
        )

    @classmethod
    def parse(cls, cell: str, origin: str) -> "Design":
        words = cell.strip().lower()
        if words.startswith(f"{_STRATIFIED} "):
            return cls(by=words.removeprefix(_STRATIFIED).strip())
        if words not in (_RANDOM, _TRAINING):
            raise ExistError(
                f"{origin}: the column {COLUMN!r} should say how the post was drawn, as in "
                f"{_RANDOM!r}, but has {listed([cell])}. Put back what `sample` wrote there."
            )
        return cls(for_training=words == _TRAINING)


def turns(posts: NDArray[np.intp], done: NDArray[np.intp], size: int) -> NDArray[np.intp]:
    """The stratum of each next draw, where `done` of each stratum's `posts` are drawn already.

    Strata get labels in proportion to the square root of their sizes, which lies between what is
    best for the whole and for each of them. Any first part of the list is such a sample too.
    """
    left = np.minimum(posts - done, size)
    strata = np.repeat(np.arange(len(posts)), left)
    earlier = np.arange(len(strata)) - np.repeat(left.cumsum() - left - done, left)
    return strata[np.lexsort((-posts[strata], earlier / np.sqrt(posts[strata])))[:size]]
