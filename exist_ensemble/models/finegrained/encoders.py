"""The two kinds of encoder that the heads can stand on, set up for training."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import nn
from transformers import set_seed

from exist_ensemble.cache import cache_folder, cache_path
from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.models.finegrained.glove import Glove
from exist_ensemble.models.finegrained.hierarchy import hierarchical_classifier, means
from exist_ensemble.models.finegrained.options import Hierarchy
from exist_ensemble.models.finegrained.runtime import ENCODER_FOLDER, HIERARCHY_FILE
from exist_ensemble.models.finegrained.sentences import Features, SentenceReader
from exist_ensemble.models.tokeniser import log_truncated
from exist_ensemble.models.transformer.backbone import Backbone, fresh_classifier, head_layers
from exist_ensemble.models.transformer.devices import device_for, precision
from exist_ensemble.models.transformer.dropout import use_byte_dropout
from exist_ensemble.models.transformer.fitting import padded_inputs
from exist_ensemble.models.transformer.frozen import frozen_states, hidden_states
from exist_ensemble.models.transformer.layers import FrozenLayers, TrainableLayers
from exist_ensemble.models.transformer.shards import once_in_shards
from exist_ensemble.models.transformer.storage import load_encoder, save_model
from exist_ensemble.models.transformer.tokens import tokenise, tokeniser_of
from exist_ensemble.recipe import Recipe


@dataclass(frozen=True)
class Classifier:
    """A member before training."""

    encoder: nn.Module
    """A batch to its post vectors."""
    head: nn.Linear
    write: Callable[[Path], None]


class HierarchicalEncoding:
    """The frozen encoder's output is kept in the cache, for every seed and every run."""

    def __init__(self, spec: MemberSpec, recipe: Recipe, backbone: Backbone, glove: Glove | None):
        self._name, self._recipe, self._backbone, self._glove = spec.group, recipe, backbone, glove
        self._settings = spec.options.hierarchy or Hierarchy()
        self._encoder = load_encoder(backbone.folder, **backbone.options)
        self._reader = SentenceReader(self._settings, backbone.tokenizer, self._encoder, glove)
        self.batch: Callable[[Any], dict[str, torch.Tensor]] = self._reader.batch

    def inputs(self, texts: Sequence[str]) -> Sequence[Sized]:
        def states(tokens: list[torch.Tensor]) -> torch.Tensor:
            frozen = self._backbone, lambda: self._encoder, 0
            return torch.cat(frozen_states(*frozen, tokens, self._recipe, cache_folder("frozen")))

        posts, truncated = self._reader.tokenise(texts)
        log_truncated(self._name, len(truncated), self._reader.limit)
        return Features.of(posts, states) if posts else []

    def post_vectors(self, texts: Sequence[str]) -> torch.Tensor:
        """The mean of each post's sentence vectors. Its tokens' states are not kept."""
        frozen, dtype = FrozenLayers(self._encoder, 0), precision(self._recipe)
        frozen.to(device_for(self._recipe))

        def compute(some: list[str], _: object) -> torch.Tensor:
            posts, _ = self._reader.tokenise(some)
            tokens = [ids for post in posts for ids in post.tokens]
            states = hidden_states(frozen, tokens, self._reader.pad_id, dtype)
            sentences = means(states, torch.tensor([len(ids) for ids in tokens]))
            return means(sentences, torch.tensor([len(post.tokens) for post in posts]))

        key = self._backbone.fingerprint, self._backbone.options, str(dtype), self._reader.limit
        folder = cache_path("vectors", key, texts)
        vectors = torch.cat(once_in_shards(folder, texts, compute, "post vectors"))
        frozen.cpu()
        return vectors

    def classifier(self, member: Member) -> Classifier:
        set_seed(member.seed)
        model = hierarchical_classifier(
            self._settings, self._reader.sizes, len(member.head.classes)
        )

        def write(folder: Path) -> None:
            tokenizer, dtype = self._backbone.tokenizer, self._recipe.save_dtype
            save_model(self._encoder, tokenizer, folder / ENCODER_FOLDER, dtype)
            weights = {name: w.to("cpu", copy=True) for name, w in model.state_dict().items()}
            save_file(weights, folder / HIERARCHY_FILE)
            if self._glove:
                self._glove.save(folder)

        head: Any = model["head"]
        return Classifier(model["encoder"], head, write)


class FineTunedEncoding:
    def __init__(self, spec: MemberSpec, recipe: Recipe, backbone: Backbone) -> None:
        self._name, self._cut = spec.group, spec.options.cut
        self._recipe, self._backbone = recipe, backbone

    def inputs(self, texts: Sequence[str]) -> Sequence[Sized]:
        backbone, recipe = self._backbone, self._recipe
        tokeniser = tokeniser_of(backbone.tokenizer, recipe.windows)
        tokens, truncated = tokenise(tokeniser, texts)
        log_truncated(self._name, truncated, tokeniser.limit)
        if not self._cut:
            return tokens
        encoder = partial(load_encoder, backbone.folder, **backbone.options)
        return frozen_states(backbone, encoder, self._cut, tokens, recipe, cache_folder("frozen"))

    def batch(self, posts: Any) -> dict[str, torch.Tensor]:
        return padded_inputs(self._backbone, posts)

    def classifier(self, member: Member) -> Classifier:
        model = fresh_classifier(self._backbone, member)
        name, head = head_layers(model).popitem()
        encoder = _PostVector(TrainableLayers(model, self._cut), name)
        use_byte_dropout(encoder.upper.model, device_for(self._recipe))
        write = partial(save_model, model, self._backbone.tokenizer, dtype=self._recipe.save_dtype)
        return Classifier(encoder, head, write)


class _PostVector(nn.Module):
    """A classifier without its last linear layer, so that other heads can read what it reads."""

    def __init__(self, upper: TrainableLayers, last_layer: str) -> None:
        super().__init__()
        self.upper = upper
        upper.model.set_submodule(last_layer, nn.Identity())

    def forward(self, **batch: torch.Tensor) -> torch.Tensor:
        vectors: torch.Tensor = self.upper(**batch)["logits"]
        return vectors
