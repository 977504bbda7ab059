"""Reading a file as text, and writing one so that it appears whole or not at all."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from charset_normalizer import from_bytes

from exist_ensemble.errors import ExistError, accessing

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference


def read_text(path: Path) -> str:
    with accessing(path, "read"):
        content = path.read_bytes()
    # Posts full of emoji and symbols look like noise, so no reading is ruled out for being messy.
    readings = from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise ExistError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))


@contextmanager
def drafting(path: Path, beside: Path | None = None) -> Iterator[Path]:
    """Yield a hidden path to write, which is renamed to `path` if the block succeeds.

    `beside` is a folder on the same file system to hold the draft, by default `path`'s own.
    """
    with accessing(path, "write"):
        scratch = beside or path.parent
        scratch.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".draft-", dir=scratch) as folder:
            draft = Path(folder, path.name)
            yield draft
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)
