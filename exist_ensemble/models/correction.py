"""A linear model that is added to a member's logits for one task. It needs numpy alone.

It reads those logits, the encoder's pooled states and the text's n-grams. Each task has its own,
which leaves the other tasks' answers as they were.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import mmh3
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from exist_ensemble.ensemble.head import Floats, Head

# Saved corrections depend on these.
_BUCKETS, _MAX_CHARACTERS, _WORD, _PIECES = 2**18, 2000, re.compile(r"\b\w\w+\b"), (3, 4, 5)


@dataclass(frozen=True)
class Features:
    states: NDArray[np.float32]
    """Those of the upper half of the layers, side by side. A member may have none."""
    ngrams: Sequence[NDArray[np.int64]]
    """Each text's hashes."""

    @classmethod
    def of(cls, states: NDArray[np.float32] | None, texts: Sequence[str]) -> "Features":
        states = np.zeros((len(texts), 1, 0), np.float32) if states is None else states
        upper = np.hstack([*states.swapaxes(0, 1)[(states.shape[1] - 1) // 2 :]])
        return cls(upper, [*map(_ngrams, texts)])

    def __getitem__(self, rows: NDArray[np.intp]) -> "Features":
        return Features(self.states[rows], [self.ngrams[row] for row in rows])

    def tf_idf(
        self, terms: NDArray[np.int64], rarities: Floats
    ) -> tuple[Floats, tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """A sparse matrix of texts x `terms`: its values, and their rows and columns."""
        hashes = np.concatenate(self.ngrams)
        rows = np.repeat(np.arange(len(self.ngrams)), [*map(len, self.ngrams)])
        columns = terms.searchsorted(hashes)
        is_known = columns < terms.searchsorted(hashes, side="right")
        rows, values = rows[is_known], rarities[columns := columns[is_known]]
        return values / np.sqrt(np.bincount(rows, values**2))[rows], (rows, columns)


@dataclass(frozen=True)
class Correction:
    bias: NDArray[Any]
    weight: NDArray[Any]
    """(The classes that the member knew, then the states) x classes. New classes come last."""
    terms: NDArray[np.int64]
    """The hashes of the n-grams that the corrections had, in order."""
    rarities: NDArray[Any]
    term_weight: NDArray[Any]

    def applied(self, logits: Floats, features: Features) -> Floats:
        known = logits[:, : len(self.weight) - features.states.shape[1]]
        moved: Floats = self.bias + np.hstack([known, features.states]) @ self.weight
        moved[:, : known.shape[1]] += known
        values, (rows, columns) = features.tf_idf(self.terms, self.rarities)
        np.add.at(moved, rows, values[:, None] * self.term_weight[columns])
        return moved

    def scaled(self, share: float) -> "Correction":
        bias, weight, term_weight = (share * a for a in (self.bias, self.weight, self.term_weight))
        return Correction(bias, weight, self.terms, self.rarities, term_weight)


def by_task(head: Head, logits: NDArray[np.floating]) -> dict[str, Floats]:
    """Each task's own logits."""
    logits = logits.astype(np.float64)
    if head.is_merged:
        either = np.logaddexp.reduce(logits[:, 1:], axis=1)
        parts = [np.column_stack([logits[:, 0], either]), logits[:, 1:]]
    else:
        parts = [logits[:, section.outputs] for section in head.sections]
    return {task.name: own for task, own in zip(head.tasks, parts, strict=True)}


def joined(head: Head, logits: Mapping[str, Floats]) -> Floats:
    """The reverse of `by_task`."""
    parts = [logits[task.name] for task in head.tasks]
    if head.is_merged:
        shares = parts[1] - np.logaddexp.reduce(parts[1], axis=1, keepdims=True)
        parts = [parts[0][:, :1], parts[0][:, 1:] + shares]
    return np.hstack(parts)


def centred(logits: Floats, multi_label: bool) -> Floats:
    """As a correction reads them. Only the differences between a choice's logits mean anything."""
    return logits if multi_label or not logits.size else logits - logits.mean(1, keepdims=True)


def save_corrections(corrections: Mapping[str, Correction], path: Path) -> None:
    arrays = {
        f"{task}/{field.name}": np.ascontiguousarray(getattr(correction, field.name))
        for task, correction in corrections.items()
        for field in fields(Correction)
    }
    save_file(arrays, path)


def load_corrections(path: Path) -> dict[str, Correction]:
    arrays = load_file(path)
    return {
        task: Correction(*(arrays[f"{task}/{field.name}"] for field in fields(Correction)))
        for task in {name.rpartition("/")[0] for name in arrays}
    }


def _ngrams(text: str) -> NDArray[np.int64]:
    """Words and pairs of them, and then pieces of words, as in scikit-learn's HashingVectorizer."""
    words = _WORD.findall(text := text[:_MAX_CHARACTERS].lower())
    hashes = {*map(_hash, [*words, *map(" ".join, pairwise(words))])}
    return np.fromiter(hashes.union(*map(_pieces, text.split())), np.int64)


@lru_cache(2**12)
def _pieces(word: str) -> tuple[int, ...]:
    word = f" {word} "
    pieces = (word[i : i + n] for n in _PIECES for i in range(max(len(word) - n, 0) + 1))
    return tuple(_BUCKETS + _hash(piece) for piece in pieces)


def _hash(ngram: str) -> int:
    return abs(mmh3.hash(ngram.encode(errors="replace"))) % _BUCKETS
