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

from exist_ensemble.cache import cache_path, once
from exist_ensemble.ensemble.member import Member
from exist_ensemble.models.finegrained.glove import Glove
from exist_ensemble.models.finegrained.hierarchy import hierarchical_classifier, means
from exist_ensemble.models.finegrained.runtime import ENCODER_FOLDER, HIERARCHY_FILE
from exist_ensemble.models.finegrained.sentences import Features, SentenceReader
from exist_ensemble.models.tokeniser import log_truncated
from exist_ensemble.models.transformer.backbone import Backbone, fresh_classifier, head_layers
from exist_ensemble.models.transformer.devices import device_for, precision
from exist_ensemble.models.transformer.dropout import use_byte_dropout
from exist_ensemble.models.transformer.fitting import padded_inputs
from exist_ensemble.models.transformer.frozen import frozen_states, hidden_states, uses_int8
from exist_ensemble.models.transformer.layers import FrozenLayers, TrainableLayers
from exist_ensemble.models.transformer.storage import load_encoder, save_model
from exist_ensemble.models.transformer.tokens import tokenise, tokeniser_of
from exist_ensemble.progress import progress_bar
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
        self._key = backbone.fingerprint(), "int8" if uses_int8(recipe) else str(precision(recipe))

    def _states(self, tokens: Sequence[torch.Tensor], trained_layers: int) -> list[torch.Tensor]:
        cache = cache_path("frozen", self._key, trained_layers, [ids.tolist() for ids in tokens])
        return frozen_states(self._backbone, trained_layers, tokens, self._recipe, cache)


class HierarchicalEncoding(_Frozen):
    def __init__(self, recipe: Recipe, backbone: Backbone, glove: Glove | None) -> None:
        super().__init__(recipe, backbone)
        self._settings = recipe.finegrained.hierarchy or Hierarchy()
        self._glove, self._encoder = glove, load_encoder(backbone.folder)
        self._reader = SentenceReader(self._settings, backbone.tokenizer, self._encoder, glove)
        self.batch: Callable[[Any], dict[str, torch.Tensor]] = self._reader.batch

    def inputs(self, texts: Sequence[str]) -> Sequence[Sized]:
        posts, truncated = self._reader.tokenise(texts)
        log_truncated(FINEGRAINED, len(truncated), self._reader.limit)
        shards = (
            Features.of(each, lambda t: torch.cat(self._states(t, 0))) for each in _shards(posts)
        )
        return [features for shard in shards for features in shard]

    def post_vectors(self, texts: Sequence[str]) -> torch.Tensor:
        """The mean of each post's sentence vectors. Its tokens' states are not kept."""
        frozen, dtype = FrozenLayers(self._encoder, 0), precision(self._recipe)
        frozen.to(device_for(self._recipe))

        def write(shard: Sequence[str], draft: Path) -> None:
            posts, _ = self._reader.tokenise(shard)
            tokens = [ids for post in posts for ids in post.tokens]
            states = hidden_states(frozen, tokens, self._reader.pad_id, dtype)
            sentences = means(states, torch.tensor([len(ids) for ids in tokens]))
            vectors = means(sentences, torch.tensor([len(post.tokens) for post in posts]))
            save_file({"vectors": vectors}, draft)

        with progress_bar() as bar:
            files = [
                once(cache_path("vectors", self._key, self._reader.limit, s), partial(write, s))
                for s in bar.track([*_shards(texts)], description="post vectors")
            ]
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


class FineTunedEncoding(_Frozen):
    def inputs(self, texts: Sequence[str]) -> Sequence[Sized]:
        tokeniser = tokeniser_of(self._backbone.tokenizer, self._recipe.windows)
        tokens, truncated = tokenise(tokeniser, texts)
        log_truncated(FINEGRAINED, truncated, tokeniser.limit)
        if not (layers := self._recipe.trained_layers):
            return tokens
        return [states for shard in _shards(tokens) for states in self._states(shard, layers)]

    def batch(self, posts: Any) -> dict[str, torch.Tensor]:
        return padded_inputs(self._backbone, posts)

    def classifier(self, member: Member) -> Classifier:
        model = fresh_classifier(self._backbone, member)
        name, head = head_layers(model).popitem()
        encoder = _PostVector(TrainableLayers(model, self._recipe.trained_layers), name)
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


def _shards(texts: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (texts[start : start + _SHARD] for start in range(0, len(texts), _SHARD))
