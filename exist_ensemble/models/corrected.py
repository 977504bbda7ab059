"""A member of any kind, with the corrections that `train --from` has added to its folder."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError
from exist_ensemble.models import kind_of
from exist_ensemble.models.correction import (
    Correction,
    Features,
    corrected,
    load_corrections,
    save_corrections,
)
from exist_ensemble.models.fitted import Fit, TrainingData
from exist_ensemble.models.kind import Kind, Outputs, Runtime

KIND = "corrected"
_BASE = "corrected.json"  # names the kind that reads the folder's other files


class Corrected(Kind):
    def prepare(self, data: TrainingData) -> Fit:
        raise ExistError("A corrected member is not trained. Add to it with train --from.")

    def runtime(self, members: Sequence[Member]) -> Runtime:
        return _Runtime(self, members)

    def export(self, member: Member, source: Path, folder: Path, is_first: bool) -> str:
        """The corrections go along unchanged, since an exported encoder gives the same states."""
        if (base := self.base(source)).unexportable:
            raise ExistError(f"{source} is {base.unexportable}.")
        _write_base(folder, base.export(member, source, folder, is_first))
        return KIND

    def uses_gpu(self, folder: Path) -> bool:
        return self.base(folder).uses_gpu(folder)

    def base(self, folder: Path) -> Kind:
        spec = replace(self.spec, kind=json.loads((folder / _BASE).read_bytes())["kind"])
        return kind_of(spec, self.recipe)


def add_corrections(folder: Path, kind: str, corrections: dict[str, Correction]) -> None:
    """To a copy of a member of this `kind`. They are applied after any that it has."""
    if kind != KIND:
        _write_base(folder, kind)
    if corrections:
        save_corrections(corrections, _round(folder, len(_rounds(folder)) + 1))


def _write_base(folder: Path, kind: str) -> None:
    (folder / _BASE).write_text(json.dumps({"kind": kind}) + "\n")


def _round(folder: Path, number: int) -> Path:
    return folder / f"corrections-{number}.safetensors"


def _rounds(folder: Path) -> list[Path]:
    return [*takewhile(Path.exists, (_round(folder, number) for number in count(1)))]


@dataclass(frozen=True)
class _Input:
    text: str
    base: Any

    def __len__(self) -> int:
        return len(self.base)


class _Runtime(Runtime):
    def __init__(self, kind: Corrected, members: Sequence[Member]) -> None:
        self._kind, self._members = kind, members
        self._rounds: dict[Member, list[dict[str, Correction]]] = {}

    def load(self, member: Member, folder: Path) -> None:
        if not self._rounds:
            self._base = self._kind.base(folder).runtime(self._members)
        self._base.load(member, folder)
        self.limit, self.batch_tokens = self._base.limit, self._base.batch_tokens
        self.is_threaded = self._base.is_threaded
        self.is_on_accelerator = self._base.is_on_accelerator
        self._rounds[member] = [*map(load_corrections, _rounds(folder))]

    def tokenise(self, texts: Sequence[str]) -> tuple[list[_Input], Sequence[int]]:
        inputs, cut = self._base.tokenise(texts)
        return [*map(_Input, texts, inputs)], cut

    def batch(self, inputs: Sequence[_Input]) -> tuple[Any, list[str]]:
        return self._base.batch([each.base for each in inputs]), [each.text for each in inputs]

    def logits(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> NDArray[np.floating]:
        return self.outputs(batch, member, rows)[0]

    def outputs(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> Outputs:
        logits, states = self._base.outputs(batch[0], member, rows)
        if rounds := self._rounds[member]:
            features = Features.of(logits, states, [batch[1][row] for row in rows])
            for corrections in rounds:
                features = corrected(member.head, corrections, features)
            logits = features.logits
        return logits, states
