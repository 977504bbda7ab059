"""The two kinds of encoder that the heads can stand on, set up for training."""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import set_seed

from exist_ensemble.finegrained.glove import Glove
from exist_ensemble.finegrained.hierarchy import hierarchical_classifier, means
from exist_ensemble.finegrained.sentences import (
    Features,
    SentenceReader,
    sentence_tokens,
    with_states,
)
from exist_ensemble.members.backbone import Backbone, fresh_classifier, head_layers
from exist_ensemble.members.cache import cache_path, fingerprint, once
from exist_ensemble.members.devices import precision, this_process
from exist_ensemble.members.dropout import use_byte_dropout
from exist_ensemble.members.fitting import padded_inputs
from exist_ensemble.members.frozen import frozen_states, hidden_states
from exist_ensemble.members.layers import Lower, Upper
from exist_ensemble.members.member import ENCODER_FOLDER, HIERARCHY_FILE, Member
from exist_ensemble.members.storage import load_encoder, save_model
from exist_ensemble.members.tokeniser import log_truncated
from exist_ensemble.members.tokens import token_limit, tokenise
from exist_ensemble.recipe import Hierarchy, Recipe
from exist_ensemble.tasks import FINEGRAINED

# Posts whose features are computed and stored together. It bounds memory, and what a kill loses.
_SHARD = 4096


@dataclass(frozen=True)
class Classifier:
    """A member before training."""

    encoder: nn.Module
    """A batch to its post vectors."""
    head: nn.Linear
    write: Callable[[Path], None]


class _Frozen:
    """A backbone whose frozen output is kept in the cache, for every seed and every run."""

    def __init__(self, recipe: Recipe, backbone: Backbone) -> None:
        self._recipe, self._backbone = recipe, backbone
        self._dtype = precision(this_process().device, recipe.allows_bf16)
        self._key = fingerprint(backbone), str(self._dtype)

    def _states(self, tokens: Sequence[torch.Tensor], trained_layers: int) -> torch.Tensor:
        cache = cache_path("states", self._key, trained_layers, [ids.tolist() for ids in tokens])
        return frozen_states(self._backbone, trained_layers, tokens, self._dtype, cache)


class Hierarchical(_Frozen):
    def __init__(
        self, recipe: Recipe, backbone: Backbone, settings: Hierarchy, glove: Glove | None
    ) -> None:
        super().__init__(recipe, backbone)
        self._settings, self._glove, self._encoder = settings, glove, load_encoder(backbone.source)
        self._reader = SentenceReader(settings, backbone.tokenizer, self._encoder, glove)
        self.batch: Callable[[Any], dict[str, torch.Tensor]] = self._reader.batch

    def inputs(self, texts: Sequence[str]) -> Sequence[Sized]:
        features: list[Features] = []
        truncated = 0
        for shard in _shards(texts):
            posts, cut = self._reader.prepare(shard)
            features += with_states(posts, self._states(sentence_tokens(posts), 0))
            truncated += cut
        log_truncated(FINEGRAINED, truncated, self._reader.limit)
        return features

    def post_vectors(self, texts: Sequence[str]) -> torch.Tensor:
        """The mean of each post's sentence vectors. Its tokens' states are not kept."""
        lower = Lower(self._encoder, 0).to(this_process().device)

        def write(shard: Sequence[str], draft: Path) -> None:
            posts, _ = self._reader.prepare(shard)
            tokens = sentence_tokens(posts)
            states = hidden_states(lower, tokens, self._backbone.tokenizer, self._dtype)
            sentences = means(states, torch.tensor([len(ids) for ids in tokens]))
            vectors = means(sentences, torch.tensor([len(post.tokens) for post in posts]))
            save_file({"vectors": vectors}, draft)

        files = (
            once(cache_path("vectors", self._key, self._reader.limit, shard), partial(write, shard))
            for shard in _shards(texts)
        )
        return torch.cat([load_file(file)["vectors"] for file in files])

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


class FineTuned(_Frozen):
    def inputs(self, texts: Sequence[str]) -> Sequence[Sized]:
        tokenizer, layers = self._backbone.tokenizer, self._recipe.trained_layers
        inputs: list[torch.Tensor] = []
        truncated = 0
        for shard in _shards(texts):
            tokens, cut = tokenise(tokenizer, shard)
            inputs += self._states(tokens, layers).split([*map(len, tokens)]) if layers else tokens
            truncated += cut
        log_truncated(FINEGRAINED, truncated, token_limit(tokenizer))
        return inputs

    def batch(self, posts: Any) -> dict[str, torch.Tensor]:
        return padded_inputs(self._backbone, posts)

    def classifier(self, member: Member) -> Classifier:
        model = fresh_classifier(self._backbone, member)
        name, head = head_layers(model).popitem()
        encoder = _PostVector(Upper(model, self._recipe.trained_layers), name)
        write = partial(save_model, model, self._backbone.tokenizer, dtype=self._recipe.save_dtype)
        return Classifier(encoder, head, write)


class _PostVector(nn.Module):
    """A classifier without its last linear layer, so that other heads can read what it reads."""

    def __init__(self, upper: Upper, last_layer: str) -> None:
        super().__init__()
        self.upper = upper
        upper.model.set_submodule(last_layer, nn.Identity())
        if this_process().device.type == "cpu":
            use_byte_dropout(upper.model)

    def forward(self, inputs: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        vectors: torch.Tensor = self.upper(inputs, attention_mask)["logits"]
        return vectors


def _shards(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    return (texts[start : start + _SHARD] for start in range(0, len(texts), _SHARD))
