"""A member of any kind, with the corrections that `train --from` has added to its folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from exist_ensemble.ensemble.head import Head
from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError
from exist_ensemble.models import kind_of
from exist_ensemble.models.correction import (
    Correction,
    Features,
    by_task,
    centred,
    joined,
    load_corrections,
    save_corrections,
)
from exist_ensemble.models.fitted import Fit, TrainingData
from exist_ensemble.models.kind import Kind, Outputs, Runtime
from exist_ensemble.tasks import Task

KIND = "corrected"
_BASE = "corrected.json"


class _Base(BaseModel, frozen=True):
    """The member that the folder's other files hold."""

    kind: str
    tasks: tuple[Task, ...] = ()
    """Before any were added or given new labels. Runs before format 7 leave them out."""

    @classmethod
    def read(cls, folder: Path) -> "_Base":
        return cls.model_validate_json((folder / _BASE).read_bytes())

    def write(self, folder: Path) -> None:
        (folder / _BASE).write_text(self.model_dump_json() + "\n", encoding="utf-8")

    def of(self, member: Member) -> Member:
        return replace(member, head=Head(self.tasks)) if self.tasks else member


class Corrected(Kind):
    def prepare(self, data: TrainingData) -> Fit:
        raise ExistError("A corrected member is not trained. Add to it with train --from.")

    def runtime(self, members: Sequence[Member]) -> Runtime:
        return _Runtime(self, members)

    def export(self, member: Member, source: Path, folder: Path, is_first: bool) -> str:
        """The corrections go along unchanged, since an exported encoder gives the same states."""
        if (base := self.base(source)).unexportable:
            raise ExistError(f"{source} is {base.unexportable}.")
        saved = _Base.read(source)
        kind = base.export(saved.of(member), source, folder, is_first)
        _Base(kind=kind, tasks=saved.tasks).write(folder)
        return KIND

    def uses_gpu(self, folder: Path) -> bool:
        return self.base(folder).uses_gpu(folder)

    def base(self, folder: Path) -> Kind:
        return kind_of(replace(self.spec, kind=_Base.read(folder).kind), self.recipe)


def add_corrections(folder: Path, source: Member, corrections: dict[str, Correction]) -> None:
    """To a copy of the `source`'s folder. They are applied after any that it has."""
    base = _Base.read(folder) if source.spec.kind == KIND else _Base(kind=source.spec.kind)
    _Base(kind=base.kind, tasks=base.of(source).head.tasks).write(folder)
    if corrections:
        save_corrections(corrections, _round(folder, len(_rounds(folder)) + 1))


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
        self._bases: dict[Member, Member] = {}

    def load(self, member: Member, folder: Path) -> None:
        if not self._rounds:
            run = folder.parents[member.path.count("/")]
            self._bases = {m: _Base.read(run / m.path).of(m) for m in self._members}
            self._base = self._kind.base(folder).runtime([*dict.fromkeys(self._bases.values())])
        self._base.load(self._bases[member], folder)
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
        logits, states = self._base.outputs(batch[0], base := self._bases[member], rows)
        if not (rounds := self._rounds[member]):
            return logits, states
        own, features = by_task(base.head, logits), Features.of(states, [batch[1][n] for n in rows])
        for corrections in rounds:
            for task in (task for task in member.head.tasks if task.name in corrections):
                known = centred(own.get(task.name, np.zeros((len(rows), 0))), task.multi_label)
                own[task.name] = corrections[task.name].applied(known, features)
        return joined(member.head, own), states
