"""The gold labels of a task's held-out rows, so that runs can be compared without their data."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.files import atomic_write
from exist_ensemble.scoring.aligned import Labels


@dataclass(frozen=True)
class HeldOutLabels:
    rows: NDArray[np.intp]
    """As the members' saved probabilities number them."""
    languages: NDArray[np.intp]
    """Each row's place in its group's languages."""
    gold: Labels
    digest: bytes
    """One hash of all their texts and hard labels. It is all that the run keeps of the texts."""


def save_labels(run: Path, task: str, labels: HeldOutLabels) -> None:
    arrays = {"rows": labels.rows, "languages": labels.languages, **vars(labels.gold)}
    with atomic_write(labels_path(run, task)) as draft:
        draft.write_bytes(save(arrays | {"digest": np.frombuffer(labels.digest, np.uint8)}))


def read_labels(run: Path, task: str) -> HeldOutLabels | None:
    """Exports, corrected runs and those before format 6 have none."""
    with accessing(path := labels_path(run, task), "read"):
        if not path.exists():
            return None
        try:
            saved = load(path.read_bytes())
            gold = Labels(saved["hard"], saved["soft"])
            return HeldOutLabels(saved["rows"], saved["languages"], gold, saved["digest"].tobytes())
        except (SafetensorError, KeyError) as error:
            raise ExistError(f"{path} is damaged. Repeat the training command.") from error


def labels_path(run: Path, task: str) -> Path:
    return run / "held-out" / f"{task}.safetensors"
