"""Saved hierarchical members, loaded to give probabilities."""

import filecmp
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate.utils import send_to_device
from numpy.typing import NDArray
from safetensors.torch import load_file

from exist_ensemble.ensemble.member import Member
from exist_ensemble.models.batches import TOKENS_PER_BATCH
from exist_ensemble.models.finegrained.glove import load_glove
from exist_ensemble.models.finegrained.hierarchy import hierarchical_classifier
from exist_ensemble.models.finegrained.options import Hierarchy
from exist_ensemble.models.finegrained.sentences import Features, SentenceReader, Sentences
from exist_ensemble.models.kind import Runtime
from exist_ensemble.models.transformer.devices import autocast, device_for, on_device, precision
from exist_ensemble.models.transformer.layers import FrozenLayers
from exist_ensemble.models.transformer.padding import Padding, sent
from exist_ensemble.models.transformer.storage import (
    WEIGHTS_FILE,
    check_saved,
    load_encoder,
    load_tokenizer,
)
from exist_ensemble.recipe import Recipe

# Such a member is no transformers model, so its frozen encoder has a folder of its own.
ENCODER_FOLDER, HIERARCHY_FILE = "encoder", "hierarchy.safetensors"
_LSTM_TOKENS = 8192  # a step of an LSTM takes one token of each sentence, so it needs many


class HierarchicalRuntime(Runtime):
    """The members' frozen encoder is held and run once."""

    def __init__(self, settings: Hierarchy, recipe: Recipe) -> None:
        self._settings = settings
        self._device, self._dtype = device_for(recipe), precision(recipe, predicting=True)
        self._padding, self.is_on_accelerator = (
            Padding(self._device, self._dtype),
            self._device.type != "cpu",
        )
        self.batch_tokens = max(TOKENS_PER_BATCH[self._device.type], _LSTM_TOKENS)
        self._models: dict[Member, torch.nn.ModuleDict] = {}

    def load(self, member: Member, folder: Path) -> None:
        own = folder / ENCODER_FOLDER
        if not self._models:
            check_saved(own)
            tokenizer = load_tokenizer(str(own))
            encoder = load_encoder(str(own), use_safetensors=True, **self._padding.model_options)
            glove = load_glove(folder) if self._settings.glove_file else None
            self._reader = SentenceReader(self._settings, tokenizer, encoder, glove)
            frozen = FrozenLayers(encoder, 0).to(self._dtype)
            self._frozen = self._padding.ready(frozen, encoder.config.model_type)
            self._first, self.limit = own, self._reader.limit
        if not filecmp.cmp(self._first / WEIGHTS_FILE, own / WEIGHTS_FILE):
            raise ValueError(f"or else {self._first.parent} is, as their encoders differ.")
        model = hierarchical_classifier(
            self._settings, self._reader.sizes, len(member.head.classes)
        )
        model.load_state_dict(load_file(folder / HIERARCHY_FILE))
        self._models[member] = model.eval()

    def tokenise(self, texts: Sequence[str]) -> tuple[list[Sentences], list[int]]:
        return self._reader.tokenise(texts)

    @torch.no_grad()
    def batch(self, inputs: Sequence[Sentences]) -> list[Features]:
        device = self._device

        def states(sentences: Sequence[torch.Tensor]) -> torch.Tensor:
            found: dict[int, torch.Tensor] = {}
            for each in self._padding.batches(sentences, self._reader.tokeniser):
                outputs = self._frozen(sent(each.ids, device), sent(each.mask, device))
                found.update(zip(each.rows.tolist(), outputs, strict=True))
            return torch.cat([found[row][: len(ids)] for row, ids in enumerate(sentences)])

        return on_device(device, self._frozen, lambda: Features.of(inputs, states))

    @torch.no_grad()
    def logits(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        model, posts = self._models[member], self._reader.batch([batch[row] for row in rows])

        def run() -> Any:
            # Half precision would make a post's sums depend on its neighbours.
            with autocast(self._device, self._dtype if self.is_on_accelerator else torch.float32):
                return model["head"](model["encoder"](**send_to_device(posts, self._device)))

        return np.asarray(on_device(self._device, model, run).float().cpu())
