"""Batches of texts of like length, so that almost no arithmetic goes on padding."""

import math
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import groupby

import numpy as np

# Enough to keep the matrix kernels busy, and little enough to stay in a CPU's cache.
TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 16384, "mps": 4096}
# Tokens of noise added before sorting, so that a text meets other neighbours each epoch.
_LENGTH_JITTER = 3


def inference_batches(
    texts: Sequence[Sized], tokens: int, step: int | None = None
) -> Iterator[list[int]]:
    """Row numbers from the longest text down, in batches that are padded to about `tokens`.

    With a `step`, a batch's lengths all round up to the same multiple of it.
    """
    order = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
    for _, alike in groupby(order, lambda row: step and math.ceil(len(texts[row]) / step)):
        rows, start = [*alike], 0
        while start < len(rows):
            size = max(1, tokens // max(1, len(texts[rows[start]])))
            yield rows[start : start + size]
            start += size


@dataclass
class TrainingBatches:
    """One process's share of an epoch's batches. Every row is in exactly one, on one process.

    The order depends on the seed and the epoch alone, so a resumed training sees what an
    unbroken one would.
    """

    lengths: Sequence[int]
    size: int
    seed: int
    process: int = 0
    processes: int = 1
    epoch: int = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        rows = len(self.lengths)
        # Processes step together, so there can be no batch too small to give each of them a row.
        return min(math.ceil(rows / (self.size * self.processes)), rows // self.processes)

    def __iter__(self) -> Iterator[list[int]]:
        random = np.random.default_rng([self.seed, self.epoch])
        order = np.argsort(self.lengths + random.uniform(0, _LENGTH_JITTER, len(self.lengths)))
        batches = np.array_split(order, len(self))
        for index in random.permutation(len(batches)):
            yield batches[index][self.process :: self.processes].tolist()
