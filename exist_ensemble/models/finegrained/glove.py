"""GloVe's text format: a word and its numbers on each line, the commonest word first."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from exist_ensemble.errors import ExistError, accessing, listed

GLOVE_FILES = ("glove.json", "glove.safetensors")
MAX_WORDS = 400_000  # all of glove.6B; the rest of a larger file is rare words


@dataclass(frozen=True)
class Glove:
    words: Sequence[str]
    vectors: NDArray[np.float32]

    def sha256(self) -> str:
        return hashlib.sha256(json.dumps(self.words).encode() + self.vectors.tobytes()).hexdigest()

    def save(self, folder: Path) -> None:
        words, vectors = (folder / name for name in GLOVE_FILES)
        words.write_text(json.dumps(self.words))
        save_file({"vectors": self.vectors}, vectors)


def load_glove(folder: Path) -> Glove:
    """What `Glove.save` wrote."""
    words, vectors = (folder / name for name in GLOVE_FILES)
    return Glove(json.loads(words.read_text()), load_file(vectors)["vectors"])


def read_glove(path: Path) -> Glove:
    """Words are matched in lower case, so a cased file gives each its commonest spelling."""
    vectors: dict[str, NDArray[np.float32]] = {}
    size = 0
    # Streamed, because the larger files are gigabytes.
    with accessing(path, "read"), path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(islice(file, MAX_WORDS), start=1):
            cells = line.split()
            if not cells or (not size and len(cells) == 2 and "".join(cells).isdigit()):
                continue  # an empty line, or the counts that word2vec and fastText begin with
            size = size or len(cells) - 1
            # A few of GloVe's words hold a space, or are one.
            word, numbers = " ".join(cells[:-size]), _numbers(cells[-size:])
            if not size or len(numbers) != size:
                raise ExistError(
                    f"{path}, line {number}: expected a word and {size or 'some'} numbers, found "
                    f"{listed([line.strip()])}. Name an unzipped GloVe text file in UTF-8."
                )
            vectors.setdefault(word.lower(), numbers)
    if not vectors:
        raise ExistError(f"{path} is empty: expected a word and its numbers on each line.")
    return Glove(list(vectors), np.stack(list(vectors.values())))


def _numbers(cells: list[str]) -> NDArray[np.float32]:
    try:
        numbers = np.array(cells, dtype=np.float32)
    except ValueError:
        return np.empty(0, dtype=np.float32)
    return numbers[np.isfinite(numbers)]
