"""A long text is read in windows. Their outputs are averaged, each counting by its tokens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.ensemble.member import Member
from exist_ensemble.models.kind import Outputs, Runtime
from exist_ensemble.models.tokeniser import Ids, Tokeniser


def in_windows(texts: Sequence[Any], length: int) -> tuple[list[Any], NDArray[np.float32]]:
    """From `Tokeniser`'s ids or their states: the windows, and texts x windows of their weights."""
    starts = [(row, at) for row, text in enumerate(texts) for at in range(0, len(text), length)]
    windows = [texts[row][at : at + length] for row, at in starts]
    weights = np.zeros((len(texts), len(windows)), np.float32)
    weights[[row for row, _ in starts], range(len(windows))] = [*map(len, windows)]
    return windows, weights / weights.sum(axis=1, keepdims=True)


def windowed(encoders: Runtime, windows: int) -> Runtime:
    return encoders if windows == 1 else _Windowed(encoders, windows)


class _Windowed(Runtime):
    def __init__(self, base: Runtime, windows: int) -> None:
        self._base, self._windows = base, windows
        self.batch_tokens, self.is_threaded = base.batch_tokens, base.is_threaded
        self.is_on_accelerator = base.is_on_accelerator

    def load(self, member: Member, folder: Path) -> None:
        self._base.load(member, folder)
        if not hasattr(self, "limit"):
            self._tokeniser = Tokeniser.load(folder, self._windows)
            self.limit = self._tokeniser.limit

    def tokenise(self, texts: Sequence[str]) -> tuple[list[Ids], list[int]]:
        return self._tokeniser.tokenise(texts)

    def batch(self, inputs: Sequence[Ids]) -> tuple[Any, NDArray[np.float32]]:
        windows, weights = in_windows(inputs, self._tokeniser.length)
        return self._base.batch(windows), weights

    def logits(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> NDArray[np.floating]:
        return self.outputs(batch, member, rows)[0]

    def outputs(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> Outputs:
        own = np.flatnonzero(batch[1][rows].any(axis=0))
        logits, states = self._base.outputs(batch[0], member, own)
        weights = batch[1][np.ix_(rows, own)]
        return weights @ logits, None if states is None else np.tensordot(weights, states, 1)
