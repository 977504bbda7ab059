"""A linear probe: logistic regression on the mean state of an encoder that is not trained."""

import shutil
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from torch import nn

from exist_ensemble.cache import cache_path, named_by, once
from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.models.fitted import Fit, Fitted, MemberSplit, TrainingData
from exist_ensemble.models.kind import Runtime
from exist_ensemble.models.linear import regress_on_vectors, scored
from exist_ensemble.models.tokeniser import Ids, Tokeniser, log_truncated
from exist_ensemble.models.transformer.backbone import Backbone
from exist_ensemble.models.transformer.devices import device_for, on_device, precision
from exist_ensemble.models.transformer.padding import Padding, sent
from exist_ensemble.models.transformer.shards import Advance, once_in_shards
from exist_ensemble.models.transformer.storage import check_saved, load_encoder, save_model
from exist_ensemble.models.windows import in_windows
from exist_ensemble.recipe import Recipe

_HEAD = "head.safetensors"  # beside the encoder's own files
_TOGETHER = 256  # texts, whose windows' weights are one matrix


def prepare(spec: MemberSpec, recipe: Recipe, backbone: Backbone, data: TrainingData) -> Fit:
    from exist_ensemble.models.transformer.adaptation import adapted

    def save_encoder(folder: Path) -> None:
        encoder = load_encoder(backbone.folder, **backbone.options)
        save_model(encoder, backbone.tokenizer, folder, recipe.save_dtype)

    def compute(own: list[Ids], advance: Advance) -> torch.Tensor:
        vectors = []
        for some in (own[start : start + _TOGETHER] for start in range(0, len(own), _TOGETHER)):
            vectors.append(torch.from_numpy(encoder.vectors(some)))
            advance(sum(map(len, some)))
        return torch.cat(vectors)

    backbone = adapted(backbone, recipe, data)
    key = backbone.fingerprint, backbone.options, recipe.save_dtype
    # Read back as it was saved, so that the head is fitted to what prediction will give it.
    encoder = _Encoder(saved := once(named_by(data.work / "encoder", key), save_encoder), recipe)
    texts, cut = encoder.tokeniser.tokenise([*data.texts.values()])
    log_truncated(spec.name, len(cut) * data.processes.is_main, encoder.tokeniser.limit)
    folder = cache_path("vectors", key, str(precision(recipe)), texts)
    vectors = [each[0].numpy() for each in once_in_shards(folder, texts, compute, "encoding")]
    return partial(_fit, dict(zip(data.posts, vectors, strict=True)), saved)


def save_graph(source: Path, folder: Path) -> None:
    from exist_ensemble.models.onnx import GRAPH
    from exist_ensemble.models.transformer.quantisation import save_int8

    check_saved(source)
    saved = {name: torch.from_numpy(each) for name, each in load_file(source / _HEAD).items()}
    encoder = load_encoder(str(source), use_safetensors=True, attn_implementation="eager")
    ids = torch.zeros(3, 5, dtype=torch.long)
    save_int8(_Probe(encoder, **saved), ids, torch.ones_like(ids).tril(2), folder / GRAPH)


def _fit(
    vectors: dict[int, NDArray[np.float32]], encoder: Path, split: MemberSplit, _: Path
) -> Fitted:
    own = np.stack([vectors[row] for row in split.training])
    weight, bias = regress_on_vectors(own, split.training, split.member.head)

    def write(folder: Path) -> None:
        shutil.copytree(encoder, folder)
        save_file({"weight": np.ascontiguousarray(weight), "bias": bias}, folder / _HEAD)

    rows = (*split.training, *split.held_out)
    return scored(split, {row: vectors[row] @ weight + bias for row in rows}, write)


class _Mean(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, inputs: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.encoder(input_ids=inputs, attention_mask=attention_mask)[0]
        weights = attention_mask[..., None].float()
        return (states.float() * weights).sum(1) / weights.sum(1)


class _Probe(_Mean):
    """The whole member as one network, to export."""

    def __init__(self, encoder: nn.Module, weight: torch.Tensor, bias: torch.Tensor) -> None:
        super().__init__(encoder)
        self.weight, self.bias = nn.Parameter(weight.float()), nn.Parameter(bias.float())

    def forward(self, inputs: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        # Not a matrix product, which would be rounded to int8.
        return (super().forward(inputs, attention_mask)[..., None] * self.weight).sum(1) + self.bias


class _Encoder:
    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self._folder, self._device, self._dtype = folder, device_for(recipe), precision(recipe)
        check_saved(folder)
        self._padding = Padding(self._device, self._dtype)
        self.tokeniser = Tokeniser.load(folder, recipe.windows)

    @cached_property
    def _network(self) -> nn.Module:
        options = self._padding.model_options
        model = load_encoder(str(self._folder), dtype=self._dtype, use_safetensors=True, **options)
        return self._padding.ready(_Mean(model), model.config.model_type)

    @torch.no_grad()
    def vectors(self, texts: Sequence[Ids]) -> NDArray[np.float32]:
        windows, weights = in_windows(texts, self.tokeniser.length)
        network, device = self._network, self._device

        def run(*inputs: torch.Tensor) -> Any:
            return on_device(device, network, lambda: network(*(sent(x, device) for x in inputs)))

        batches = self._padding.batches(windows, self.tokeniser)
        means = torch.cat([run(each.ids, each.mask) for each in batches]).cpu().numpy()
        order = np.argsort(np.concatenate([each.rows for each in batches]))
        return np.asarray(weights @ means[order])


class ProbeRuntime(Runtime):
    """The members of one spec have the same encoder, which is run once."""

    batch_tokens = 16384  # so that windows of like length meet in the encoder's own batches

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._heads = recipe, dict[Member, dict[str, NDArray[np.float64]]]()
        self.is_on_accelerator = device_for(recipe).type != "cpu"

    def load(self, member: Member, folder: Path) -> None:
        if not self._heads:
            self._encoder = _Encoder(folder, self._recipe)
            self.limit = self._encoder.tokeniser.limit
        self._heads[member] = load_file(folder / _HEAD)

    def tokenise(self, texts: Sequence[str]) -> tuple[list[Ids], list[int]]:
        return self._encoder.tokeniser.tokenise(texts)

    def batch(self, inputs: Sequence[Ids]) -> NDArray[np.float32]:
        return self._encoder.vectors(inputs)

    def logits(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        return np.asarray(batch[rows] @ self._heads[member]["weight"] + self._heads[member]["bias"])
