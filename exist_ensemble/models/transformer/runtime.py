"""Saved members of one backbone, loaded into torch to give probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from transformers import PreTrainedModel
from xxhash import xxh3_128

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import listed
from exist_ensemble.models.batches import TOKENS_PER_BATCH
from exist_ensemble.models.kind import Outputs, Runtime
from exist_ensemble.models.tokeniser import Ids, Tokeniser
from exist_ensemble.models.transformer.devices import device_for, on_device, precision
from exist_ensemble.models.transformer.layers import FAMILIES, FrozenLayers, TrainableLayers
from exist_ensemble.models.transformer.packing import pack
from exist_ensemble.models.transformer.states import WithStates
from exist_ensemble.models.transformer.storage import check_saved, load_model
from exist_ensemble.recipe import Recipe


@dataclass(frozen=True)
class Batch:
    ids: torch.Tensor
    mask: torch.Tensor
    states: dict[nn.Module, torch.Tensor] = field(default_factory=dict)
    """The output of those frozen layers that a member has needed so far."""


class TransformerRuntime(Runtime):
    """The members have one tokeniser, and frozen layers that are equal are held and run once."""

    def __init__(self, members: Sequence[Member], recipe: Recipe) -> None:
        self._device, self._dtype = device_for(recipe), precision(recipe, predicting=True)
        self.batch_tokens = TOKENS_PER_BATCH[self._device.type]
        # The deepest member's cut, so that the layers below it are frozen in all of them.
        self._cut = max(member.spec.trained_layers or 0 for member in members)
        self._is_bf16_cpu = self._device.type == "cpu" and self._dtype == torch.bfloat16
        self._by_digest: dict[bytes, nn.Module] = {}
        self._frozen: dict[Member, nn.Module] = {}
        self._trained: dict[Member, nn.Module] = {}

    def load(self, member: Member, folder: Path) -> None:
        if not self._trained:
            self._tokeniser = Tokeniser.load(folder)
            self.limit = self._tokeniser.limit
        # On a CPU in bf16, fused attention is slower than plain products for texts this short.
        options = {"attn_implementation": "eager"} if self._is_bf16_cpu else {}
        model = load_member(folder, member, self._dtype, **options)
        if cut := self._cut if member.spec.trained_layers else None:
            if (digest := _digest(frozen := FrozenLayers(model, cut))) not in self._by_digest:
                for other in (other for other in self._frozen if other.spec == member.spec):
                    raise ValueError(f"or else {other.path} is, as their frozen layers differ.")
                self._by_digest[digest] = self._ready(frozen, model)
            self._frozen[member] = self._by_digest[digest]
        self._trained[member] = self._ready(TrainableLayers(model, cut), model)

    def tokenise(self, texts: Sequence[str]) -> tuple[list[Ids], int]:
        return self._tokeniser.tokenise(texts)

    def batch(self, inputs: Sequence[Ids]) -> Batch:
        ids, mask = map(torch.from_numpy, self._tokeniser.padded(inputs))
        return Batch(ids, mask)

    @torch.no_grad()
    def logits(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        outputs = self._run(self._trained[member], *self._inputs(batch, member, rows))
        return np.asarray(outputs["logits"].cpu())

    @torch.no_grad()
    def outputs(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> Outputs:
        network = WithStates(cast(TrainableLayers, self._trained[member]))
        logits, *states = self._run(network, *self._inputs(batch, member, rows))
        return np.asarray(logits.cpu()), np.asarray(states[0].cpu()) if states else None

    def _inputs(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> list[torch.Tensor]:
        inputs = batch.ids
        if frozen := self._frozen.get(member):
            if frozen not in batch.states:
                batch.states[frozen] = self._run(frozen, batch.ids, batch.mask)
            inputs = batch.states[frozen]
        return [inputs[rows], batch.mask[rows]]

    def _run(self, network: nn.Module, *inputs: torch.Tensor) -> Any:
        device = self._device
        return on_device(device, network, lambda: network(*(each.to(device) for each in inputs)))

    def _ready(self, network: nn.Module, model: PreTrainedModel) -> nn.Module:
        if self._is_bf16_cpu and model.config.model_type in FAMILIES:
            pack(network)
        return network.eval()


def _digest(network: nn.Module) -> bytes:
    digest = xxh3_128()
    for weight in network.parameters():
        digest.update(weight.detach().view(torch.uint8).numpy().data)
    return digest.digest()


def load_member(
    folder: Path, member: Member, dtype: torch.dtype, **options: Any
) -> PreTrainedModel:
    check_saved(folder)
    model, missing = load_model(str(folder), dtype=dtype, use_safetensors=True, **options)
    if missing:
        raise ValueError(f"it lacks the weights {listed(missing, most=2)}.")
    if model.config.id2label != dict(enumerate(member.head.classes)):
        raise ValueError(f"its labels are not {listed(member.head.classes)}.")
    return model
