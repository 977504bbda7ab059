"""A member's files: writing them, recording them, and checking them before they are read."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel
from safetensors.numpy import load, save_file
from xxhash import xxh3_128

from exist_ensemble.errors import ExistError, accessing, first_line, is_out_of_memory
from exist_ensemble.models.fitted import Validation

VALIDATION_FILE = "validation.json"
# Its probabilities for the rows that it held out, to which votes and thresholds are fitted.
PROBABILITIES_FILE = "validation.safetensors"


def _inside(path: str) -> str:
    """A manifest may be a stranger's, and from any system."""
    if re.search(r"[\\:\x00]", path) or not all(part.strip(". ") for part in path.split("/")):
        raise ValueError(f"expected a path inside the run, found {path!r:.60}.")
    return path


_Inside = Annotated[str, AfterValidator(_inside)]


class FileRecord(BaseModel, frozen=True):
    size: int
    xxh3_128: str
    """It shows accidents, at several gigabytes a second. It is no proof against tampering."""

    @classmethod
    def of(cls, path: Path) -> "FileRecord":
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, xxh3_128)
        return cls(size=path.stat().st_size, xxh3_128=digest.hexdigest())


class MemberEntry(BaseModel, frozen=True):
    path: _Inside
    kind: str
    files: Mapping[_Inside, FileRecord | None]
    """Runs before format 5 have no records."""
    validation: Validation

    @classmethod
    def of(cls, run: Path, path: str, kind: str) -> "MemberEntry":
        with opening(folder := run / path):
            found = sorted(filter(Path.is_file, folder.rglob("[!.]*")))
            files = {file.relative_to(folder).as_posix(): FileRecord.of(file) for file in found}
            validation = Validation.model_validate_json((folder / VALIDATION_FILE).read_bytes())
        return cls(path=path, kind=kind, files=files, validation=validation)


@dataclass(frozen=True)
class HeldOutScores:
    """What a member made of the rows that it held out."""

    validation: Validation
    rows: NDArray[np.intp]
    probabilities: NDArray[np.floating]

    @classmethod
    def read(cls, folder: Path, entry: MemberEntry | None = None) -> "HeldOutScores":
        with opening(folder, entry, only=(VALIDATION_FILE, PROBABILITIES_FILE)):
            validation = Validation.model_validate_json((folder / VALIDATION_FILE).read_bytes())
            arrays = load((folder / PROBABILITIES_FILE).read_bytes())
            # A task that is trained apart has no rows before format 5.
            return cls(validation, arrays.get("rows", np.arange(0)), arrays["probabilities"])

    def write(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / VALIDATION_FILE).write_text(self.validation.model_dump_json(indent=2) + "\n")
        probabilities = self.probabilities.astype(np.float32)
        save_file({"rows": self.rows, "probabilities": probabilities}, folder / PROBABILITIES_FILE)


@contextmanager
def opening(
    folder: Path, entry: MemberEntry | None = None, only: Collection[str] = ()
) -> Iterator[None]:
    """Check a member's files against its entry, and give a failure to read them its true cause."""
    files = {n: own for n, own in entry.files.items() if n in (only or [n])} if entry else {}
    for name, record in files.items():
        with accessing(folder / name, "read"), (folder / name).open("rb"):
            if record and record != FileRecord.of(folder / name):
                raise damaged(folder, f"{name} is not as it was written.")
    try:
        yield
    except Exception as error:  # json, tokenizers and safetensors share no base class
        if is_out_of_memory(error):
            cause = "There is too little memory. Close other programs, or use a smaller run."
        elif isinstance(error, ExistError) or getattr(error, "errno", None):
            raise
        elif files and all(files.values()):
            cause = f"Its files are intact, but: {first_line(error)}"
        else:
            raise damaged(folder, first_line(error)) from error
        raise ExistError(f"Cannot load the member {folder}. {cause}") from error


def damaged(folder: Path, cause: str) -> ExistError:
    return ExistError(
        f"The member {folder} is damaged: {cause} Copy it again, or delete its folder and repeat "
        "the training command."
    )
