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
from exist_ensemble.models.finegrained.sentences import Features, SentenceReader, Sentences
from exist_ensemble.models.kind import Runtime
from exist_ensemble.models.transformer.devices import autocast, device_for, on_device, precision
from exist_ensemble.models.transformer.frozen import hidden_states
from exist_ensemble.models.transformer.layers import FrozenLayers
from exist_ensemble.models.transformer.storage import (
    WEIGHTS_FILE,
    check_saved,
    load_encoder,
    load_tokenizer,
)
from exist_ensemble.recipe import Hierarchy, Recipe

# Such a member is no transformers model, so its frozen encoder has a folder of its own.
ENCODER_FOLDER, HIERARCHY_FILE = "encoder", "hierarchy.safetensors"


class HierarchicalRuntime(Runtime):
    """The members' frozen encoder is held and run once."""

    def __init__(self, recipe: Recipe) -> None:
        self._settings = recipe.finegrained.hierarchy or Hierarchy()
        self._device, self._dtype = device_for(recipe), precision(recipe, predicting=True)
        self.batch_tokens = TOKENS_PER_BATCH[self._device.type]
        self._models: dict[Member, torch.nn.ModuleDict] = {}

    def load(self, member: Member, folder: Path) -> None:
        own = folder / ENCODER_FOLDER
        if not self._models:
            check_saved(own)
            tokenizer = load_tokenizer(str(own))
            encoder = load_encoder(str(own), use_safetensors=True)
            glove = load_glove(folder) if self._settings.glove_file else None
            self._reader = SentenceReader(self._settings, tokenizer, encoder, glove)
            self._first, self._frozen, self.limit = (
                own,
                FrozenLayers(encoder, 0),
                self._reader.limit,
            )
        if not filecmp.cmp(self._first / WEIGHTS_FILE, own / WEIGHTS_FILE):
            raise ValueError(f"or else {self._first.parent} is, as their encoders differ.")
        model = hierarchical_classifier(
            self._settings, self._reader.sizes, len(member.head.classes)
        )
        model.load_state_dict(load_file(folder / HIERARCHY_FILE))
        self._models[member] = model.eval()

    def tokenise(self, texts: Sequence[str]) -> tuple[list[Sentences], int]:
        return self._reader.tokenise(texts)

    def batch(self, inputs: Sequence[Sentences]) -> list[Features]:
        def states(tokens: Sequence[torch.Tensor]) -> torch.Tensor:
            return hidden_states(self._frozen, tokens, self._reader.pad_id, self._dtype)

        return on_device(self._device, self._frozen, lambda: Features.of(inputs, states))

    @torch.no_grad()
    def logits(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        model, posts = self._models[member], self._reader.batch([batch[row] for row in rows])

        def run() -> Any:
            with autocast(self._device, self._dtype):
                return model["head"](model["encoder"](**send_to_device(posts, self._device)))

        return np.asarray(on_device(self._device, model, run).float().cpu())
