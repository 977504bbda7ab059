"""A linear model of hashed character n-grams. It scores a post in microseconds, with numpy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Saved models depend on these.
BITS = 19
_SIZES = range(3, 8)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class HashedModel:
    weights: NDArray[np.floating]
    """One for each of the 2 ** BITS buckets."""
    bias: float

    def logits(self, texts: Sequence[str]) -> NDArray[np.float64]:
        total = np.zeros(len(texts))
        for rows, buckets in ngrams(texts):
            total += np.bincount(rows, self.weights[buckets], len(texts))
        return total * scales(texts) + self.bias


def ngrams(texts: Sequence[str]) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """For each size of n-gram: the text that each is in, and its bucket. They span words."""
    padded = [f" {text.lower()} " for text in texts]
    letters = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32)
    rows = np.repeat(np.arange(len(texts)), [*map(len, padded)])
    hashes = np.zeros(len(letters), np.uint64)
    for size in range(1, _SIZES.stop):
        ends = letters[size - 1 :]
        hashes = (hashes[: len(ends)] + ends) * _MULTIPLIER
        if size in _SIZES:
            is_whole = (starts := rows[: len(ends)]) == rows[size - 1 :]
            yield starts[is_whole], (hashes[is_whole] >> np.uint64(64 - BITS)).astype(np.intp)


def scales(texts: Sequence[str]) -> NDArray[np.float64]:
    """What each of a text's n-grams counts for."""
    return 1 / np.sqrt([len(text) + 2 for text in texts])
