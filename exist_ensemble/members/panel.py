"""Saved members of one backbone, loaded into torch to give probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from exist_ensemble.errors import listed
from exist_ensemble.members.devices import as_memory_error
from exist_ensemble.members.layers import Lower, Upper
from exist_ensemble.members.member import Member, opening
from exist_ensemble.members.storage import load_model
from exist_ensemble.members.tokeniser import Ids, Tokeniser


@dataclass(frozen=True)
class Batch:
    ids: torch.Tensor
    mask: torch.Tensor
    states: dict[Lower, torch.Tensor] = field(default_factory=dict)
    """The output of those frozen layers that a member has needed so far."""


class TorchPanel:
    """The members have one tokeniser, and frozen layers that are equal are held and run once."""

    def __init__(
        self, run: Path, members: Sequence[Member], device: torch.device, dtype: torch.dtype
    ) -> None:
        """`members` are all those that may be loaded later."""
        self._run, self._device, self._dtype = run, device, dtype
        # The deepest member's cut, so that the layers below it are frozen in all of them.
        self._cut = max(member.base.trained_layers or 0 for member in members)
        self._lowers: dict[Member, Lower] = {}
        self._uppers: dict[Member, Upper] = {}
        with opening(first := run / members[0].path):
            self._tokeniser = Tokeniser.load(first)
        self.prepare, self.limit = self._tokeniser.prepare, self._tokeniser.limit

    def load(self, member: Member) -> None:
        cut = self._cut if member.base.trained_layers else None
        with opening(folder := self._run / member.path):
            model = load_member(folder, member, self._dtype)
            if cut:
                self._lowers[member] = self._shared(member, Lower(model, cut).to(self._device))
        self._uppers[member] = Upper(model, cut).eval().to(self._device)

    def encode(self, texts: Sequence[Ids]) -> Batch:
        ids, mask = map(torch.from_numpy, self._tokeniser.padded(texts))
        return Batch(ids.to(self._device), mask.to(self._device))

    @torch.inference_mode()
    def logits(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        inputs = batch.ids
        with as_memory_error():
            if lower := self._lowers.get(member):
                if lower not in batch.states:
                    batch.states[lower] = lower(batch.ids, batch.mask)
                inputs = batch.states[lower]
            logits: torch.Tensor = self._uppers[member](inputs[rows], batch.mask[rows])["logits"]
        return logits.cpu().numpy()

    def _shared(self, member: Member, lower: Lower) -> Lower:
        for held in dict.fromkeys(self._lowers.values()):
            if all(map(torch.equal, held.parameters(), lower.parameters())):
                return held
        if any(other.base == member.base for other in self._lowers):
            raise ValueError("its frozen layers differ from those of its backbone's first member.")
        return lower


def load_member(folder: Path, member: Member, dtype: torch.dtype) -> PreTrainedModel:
    model, missing = load_model(str(folder), dtype=dtype, use_safetensors=True)
    if missing:
        raise ValueError(f"it lacks the weights {listed(missing, most=2)}.")
    if model.config.id2label != dict(enumerate(member.head.classes)):
        raise ValueError(f"its labels are not {listed(member.head.classes)}.")
    return model
