"""Saved members of one backbone, loaded into torch to give probabilities."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from exist_ensemble.errors import listed
from exist_ensemble.members.devices import as_memory_error
from exist_ensemble.members.layers import FAMILIES, Lower, Upper
from exist_ensemble.members.member import Member, opening
from exist_ensemble.members.packing import pack
from exist_ensemble.members.storage import load_model
from exist_ensemble.members.tokeniser import Ids, Tokeniser

Network = TypeVar("Network", Lower, Upper)


@dataclass(frozen=True)
class Batch:
    ids: torch.Tensor
    mask: torch.Tensor
    states: dict[Lower, torch.Tensor] = field(default_factory=dict)
    """The output of those frozen layers that a member has needed so far."""


class TorchPanel:
    """The members have one tokeniser, and frozen layers that are equal are held and run once."""

    workers = 1

    def __init__(
        self, run: Path, members: Sequence[Member], device: torch.device, dtype: torch.dtype
    ) -> None:
        """`members` are all those that may be loaded later."""
        self._run, self._device, self._dtype = run, device, dtype
        # The deepest member's cut, so that the layers below it are frozen in all of them.
        self._cut = max(member.base.trained_layers or 0 for member in members)
        self._is_bf16_cpu = device.type == "cpu" and dtype == torch.bfloat16
        self._has_several = len(members) > 1
        self._by_digest: dict[str, Lower] = {}
        self._lowers: dict[Member, Lower] = {}
        self._uppers: dict[Member, Upper] = {}
        with opening(first := run / members[0].path):
            self._tokeniser = Tokeniser.load(first)
        self.prepare, self.limit = self._tokeniser.prepare, self._tokeniser.limit

    def load(self, member: Member) -> None:
        cut = self._cut if member.base.trained_layers else None
        # On a CPU in bf16, fused attention is slower than plain products for texts this short.
        options = {"attn_implementation": "eager"} if self._is_bf16_cpu else {}
        with opening(folder := self._run / member.path):
            model = load_member(folder, member, self._dtype, **options)
            if cut:
                lower = Lower(model, cut)
                digest = _digest(lower) if self._has_several else ""
                if digest not in self._by_digest:
                    if any(other.base == member.base for other in self._lowers):
                        raise ValueError(
                            "its frozen layers differ from those of its backbone's first member."
                        )
                    self._by_digest[digest] = self._ready(lower, model)
                self._lowers[member] = self._by_digest[digest]
        self._uppers[member] = self._ready(Upper(model, cut), model)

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

    def _ready(self, network: Network, model: PreTrainedModel) -> Network:
        if self._is_bf16_cpu and model.config.model_type in FAMILIES:
            pack(network)
        return network.eval().to(self._device)


def _digest(lower: Lower) -> str:
    digest = hashlib.sha256()
    for weight in lower.parameters():
        digest.update(weight.detach().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def load_member(
    folder: Path, member: Member, dtype: torch.dtype, **options: Any
) -> PreTrainedModel:
    model, missing = load_model(str(folder), dtype=dtype, use_safetensors=True, **options)
    if missing:
        raise ValueError(f"it lacks the weights {listed(missing, most=2)}.")
    if model.config.id2label != dict(enumerate(member.head.classes)):
        raise ValueError(f"its labels are not {listed(member.head.classes)}.")
    return model
