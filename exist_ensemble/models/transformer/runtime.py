"""Saved members of one backbone, loaded into torch to give probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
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
from exist_ensemble.models.transformer.layers import FrozenLayers, TrainableLayers
from exist_ensemble.models.transformer.padding import Padded, Padding, sent
from exist_ensemble.models.transformer.states import WithStates
from exist_ensemble.models.transformer.storage import check_saved, load_model
from exist_ensemble.recipe import Recipe

_BATCHES = 16  # that are given to the device before any answer is waited for
# To these, a mask with a row for each head and query is final. They wait to inspect any other.
_TAKE_FINAL_MASKS = ("bert", "roberta", "xlm-roberta", "distilbert")


@dataclass(frozen=True)
class Batch:
    texts: Sequence[Ids]
    padded: Sequence[Padded]
    states: dict[tuple[nn.Module, int], torch.Tensor] = field(default_factory=dict)
    """By frozen layers and place in `padded`, the outputs that a member has needed so far."""


class TransformerRuntime(Runtime):
    """The members have one tokeniser, and frozen layers that are equal are held and run once."""

    can_pack = True

    def __init__(
        self, members: Sequence[Member], recipe: Recipe, dtype: torch.dtype | None = None
    ) -> None:
        self._device, self._dtype = device_for(recipe), dtype or precision(recipe, predicting=True)
        self._padding = Padding(self._device, self._dtype)
        self.batch_tokens = _BATCHES * TOKENS_PER_BATCH[self._device.type]
        self.is_on_accelerator = self._device.type != "cpu"
        # The deepest member's cut, so that the layers below it are frozen in all of them.
        self._cut = max(member.spec.options.cut or 0 for member in members)
        self._by_digest: dict[bytes, nn.Module] = {}
        self._frozen: dict[Member, nn.Module] = {}
        self._trained: dict[Member, nn.Module] = {}
        self._folders: dict[Member, Path] = {}
        self._in_fp32 = cache(partial(type(self), members, recipe, torch.float32))

    def load(self, member: Member, folder: Path) -> None:
        if not self._trained:
            self._tokeniser = Tokeniser.load(folder)
            self.limit = self._tokeniser.limit
        model = self._model(member, folder)
        family, is_fused = model.config.model_type, model.config._attn_implementation == "sdpa"
        self._takes_final_mask = self.is_on_accelerator and is_fused and family in _TAKE_FINAL_MASKS
        if cut := self._cut if member.spec.options.cut else None:
            if (digest := _digest(frozen := FrozenLayers(model, cut))) not in self._by_digest:
                for other in (other for other in self._frozen if other.spec == member.spec):
                    raise ValueError(f"or else {other.path} is, as their frozen layers differ.")
                self._by_digest[digest] = self._padding.ready(frozen, family)
            self._frozen[member] = self._by_digest[digest]
        trained = TrainableLayers(model, cut)
        self._trained[member] = self._padding.ready(trained, family * self.can_pack)
        self._folders[member] = folder

    def _model(self, member: Member, folder: Path) -> PreTrainedModel:
        return load_member(folder, member, self._dtype, **self._padding.model_options)

    def tokenise(self, texts: Sequence[str]) -> tuple[list[Ids], list[int]]:
        return self._tokeniser.tokenise(texts)

    def batch(self, inputs: Sequence[Ids]) -> Batch:
        return Batch(inputs, self._padding.batches(inputs, self._tokeniser))

    def logits(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return self._outputs(batch, member, rows, with_states=False)[0]

    def outputs(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> Outputs:
        logits, *states = self._outputs(batch, member, rows, with_states=True)
        return logits, states[0] if states else None

    @torch.no_grad()
    def _outputs(
        self, batch: Batch, member: Member, rows: NDArray[np.intp], with_states: bool
    ) -> list[NDArray[np.float32]]:
        """The device is waited for once, at the end."""
        asked = {
            place: own
            for place, each in enumerate(batch.padded)
            if len(own := np.flatnonzero(np.isin(each.rows, rows)))
        }
        if frozen := self._frozen.get(member):
            for place in (place for place in asked if (frozen, place) not in batch.states):
                each = batch.padded[place]
                batch.states[frozen, place] = self._run(frozen, each.ids, each.mask)
        network, found = self._trained[member], []
        network = WithStates(cast(TrainableLayers, network)) if with_states else network
        for place, own in asked.items():
            each = batch.padded[place]
            inputs, mask = batch.states[frozen, place] if frozen else each.ids, each.mask
            if len(own) < len(each.rows):
                index = torch.from_numpy(own)
                inputs, mask = inputs[sent(index, inputs.device)], mask[index]
            output = self._run(network, inputs, mask)
            found.append(output if with_states else [output["logits"]])
        places = np.empty(len(batch.texts), np.intp)
        done = np.concatenate([batch.padded[place].rows[own] for place, own in asked.items()])
        places[done] = range(len(done))
        outputs = [torch.cat(each).cpu().numpy()[places[rows]] for each in zip(*found, strict=True)]
        if self._dtype == torch.float16 and (lost := ~np.isfinite(outputs[0]).all(axis=1)).any():
            again = self._exactly([batch.texts[row] for row in rows[lost]], member, with_states)
            for output, exact in zip(outputs, again, strict=True):
                output[lost] = exact
        return outputs

    def _exactly(
        self, texts: Sequence[Ids], member: Member, with_states: bool
    ) -> list[NDArray[np.float32]]:
        """In fp32, for texts on which fp16 overflows."""
        if member not in (exact := self._in_fp32())._trained:
            exact.load(member, self._folders[member])
        return exact._outputs(exact.batch(texts), member, np.arange(len(texts)), with_states)

    def _run(self, network: nn.Module, inputs: torch.Tensor, mask: torch.Tensor) -> Any:
        def run() -> Any:
            own = sent(mask, self._device)
            if self._takes_final_mask and not isinstance(network, WithStates):
                own = own.bool()[:, None, None].expand(-1, 1, own.shape[1], -1)
            return network(sent(inputs, self._device), own)

        return on_device(self._device, network, run)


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
