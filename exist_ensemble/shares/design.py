"""The arithmetic of a draw: a checksum of the posts, and each stratum's turn."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest


@dataclass
class Checksum:
    """Of a set of ids, in any order."""

    count: int = 0
    total: int = 0

    def add(self, id_: str) -> None:
        self.count += 1
        # A spreadsheet or pandas may have taken the ids for numbers.
        self.total += xxh3_64_intdigest(id_.lstrip("0").encode(errors="replace"))

    def __str__(self) -> str:
        return f"{self.total % 16**10:010x}" * bool(self.count)


def turns(posts: NDArray[np.intp], done: NDArray[np.intp], size: int) -> NDArray[np.intp]:
    """The stratum of each next draw, where `done` of each stratum's `posts` are drawn already.

    Strata get labels in proportion to the square root of their sizes, which lies between what is
    best for the whole and for each of them. Any first part of the list is such a sample too.
    """
    left = np.minimum(posts - done, size)
    strata = np.repeat(np.arange(len(posts)), left)
    earlier = np.arange(len(strata)) - np.repeat(left.cumsum() - left - done, left)
    return strata[np.lexsort((-posts[strata], earlier / np.sqrt(posts[strata])))[:size]]
