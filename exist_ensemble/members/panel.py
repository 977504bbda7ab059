"""The saved members of one base, loaded to give probabilities."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from exist_ensemble.errors import listed
from exist_ensemble.members.batches import pad
from exist_ensemble.members.devices import autocast, precision
from exist_ensemble.members.layers import Lower, Upper
from exist_ensemble.members.member import Member, opening
from exist_ensemble.members.storage import load_model, load_tokenizer
from exist_ensemble.members.tokens import token_limit, tokenise
from exist_ensemble.recipe import Recipe

Batch = tuple[torch.Tensor, torch.Tensor]
"""Padded inputs for the trained layers, and their attention mask."""


class Panel:
    """The members have one tokenizer and the same frozen layers, so each is held and run once."""

    def __init__(
        self, run: Path, members: Sequence[Member], recipe: Recipe, device: torch.device
    ) -> None:
        self._device = device
        self._dtype = precision(device, recipe.allows_bf16)
        self._multi_label = members[0].task.multi_label
        self._lower: Lower | None = None
        self._uppers: dict[str, list[Upper]] = {}
        trained_layers = members[0].base.trained_layers
        for member in members:
            folder = run / member.path
            with opening(folder):
                if member == members[0]:
                    self.tokenizer = load_tokenizer(str(folder))
                model = _load(folder, member)
                if trained_layers:
                    self._share(Lower(model, trained_layers))
            upper = Upper(model, trained_layers).eval().to(device)
            self._uppers.setdefault(member.task.name, []).append(upper)
        if self._lower:
            self._lower.to(device)
        self.limit = token_limit(self.tokenizer)

    def prepare(self, texts: Sequence[str]) -> tuple[list[torch.Tensor], int]:
        """Each normalised text as `encode` takes it, and how many were cut to `limit`."""
        return tokenise(self.tokenizer, texts)

    @torch.no_grad()
    def encode(self, tokens: Sequence[torch.Tensor]) -> Batch:
        inputs, mask = (part.to(self._device) for part in pad(tokens, self.tokenizer.pad_token_id))
        if not self._lower:
            return inputs, mask
        with autocast(self._device, self._dtype):
            return self._lower(inputs, mask), mask

    @torch.no_grad()
    def probabilities(self, batch: Batch, task: str, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """The members whose head is for `task` x `rows` of the batch x that head's classes."""
        inputs, mask = (part[rows] for part in batch)
        with autocast(self._device, self._dtype):
            logits = torch.stack([upper(inputs, mask)["logits"] for upper in self._uppers[task]])
        logits = logits.cpu().double()
        return (logits.sigmoid() if self._multi_label else logits.softmax(-1)).numpy()

    def _share(self, lower: Lower) -> None:
        if self._lower is None:
            self._lower = lower
        elif not all(map(torch.equal, self._lower.parameters(), lower.parameters())):
            raise ValueError("its frozen layers differ from those of its backbone's first member.")


def _load(folder: Path, member: Member) -> PreTrainedModel:
    model, missing = load_model(str(folder), use_safetensors=True)
    if missing:
        raise ValueError(f"it lacks the weights {listed(missing, most=2)}.")
    if model.config.id2label != dict(enumerate(member.task.classes)):
        raise ValueError(f"its labels are not {listed(member.task.classes)}.")
    return model
