"""Each text's vector from one frozen encoder, kept for other folds, recipes and runs."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from exist_ensemble.cache import cache_path
from exist_ensemble.errors import ExistError
from exist_ensemble.models.tokeniser import Ids


class VectorCache:
    """It only saves time, so one that cannot be read or written counts as empty."""

    def __init__(self, *encoder: object) -> None:
        """`encoder` is all that the vectors depend on, beside the tokens."""
        self._encoder = encoder

    def read(self, texts: Sequence[Ids]) -> dict[int, NDArray[np.float32]]:
        """By their places, those that it has."""
        found = {}
        with suppress(sqlite3.Error, ExistError), self._opened("ro") as database:
            for place, ids in enumerate(texts):
                query = "SELECT vector FROM vectors WHERE key = ?"
                for (vector,) in database.execute(query, (_key(ids),)):
                    found[place] = np.frombuffer(vector, np.float32)
        return found

    def write(self, texts: Sequence[Ids], vectors: NDArray[np.float32]) -> None:
        rows = zip(map(_key, texts), (vector.tobytes() for vector in vectors), strict=True)
        with suppress(sqlite3.Error, ExistError), self._opened("rwc") as database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    @contextmanager
    def _opened(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = cache_path("vectors", *self._encoder).resolve().as_uri()
        with closing(sqlite3.connect(f"{address}?mode={mode}", uri=True)) as database, database:
            yield database


def _key(ids: Ids) -> bytes:
    return xxh3_128_digest(np.array(ids, np.int64).tobytes())
