"""The usual kinds of member: a standard Hugging Face classifier, and a probe on a frozen one."""

import shutil
from collections.abc import Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError, expected
from exist_ensemble.models.fitted import Fit, MemberSplit, TrainingData
from exist_ensemble.models.kind import Kind, Runtime
from exist_ensemble.models.tokeniser import TOKENISER_FILES
from exist_ensemble.models.windows import windowed
from exist_ensemble.recipe import Options
from exist_ensemble.recipe.sections import Count

if TYPE_CHECKING:
    from exist_ensemble.models.transformer.backbone import Backbone

_BERT_BASE_WEIGHTS = 85e6  # without its embeddings
_FROZEN_COST = 0.1  # a frozen layer runs forward once, and a trained one both ways in each epoch
_TRAINED_WEIGHT_BYTES = 14  # its gradient, Adam's two moments, and its half-precision copy
_ACTIVATION_BYTES = 40  # for each value of a layer's state, in mixed precision
_USUAL_TOKENS = 64


class EncoderOptions(Options):
    trained_layers: Count | None = None
    """How many, from the top. By default all, with the embeddings."""
    layers: Count | None = None
    """How many of the backbone's layers to keep, from the bottom. By default, all."""

    @property
    def cut(self) -> int | None:
        """How many layers stand on frozen ones that are computed once, if any do."""
        return self.trained_layers


class Transformer(Kind):
    """Its methods import torch, which checking a recipe and an exported run do without."""

    Options: ClassVar[type[EncoderOptions]] = EncoderOptions
    options: EncoderOptions

    @cached_property
    def backbone(self) -> "Backbone":
        from exist_ensemble.models.transformer.backbone import open_backbone

        return open_backbone(self.spec, self.recipe, self.revision)

    @property
    def runtime_key(self) -> Hashable:
        return type(self), self.spec.backbone, self.options.layers, self.spec.normalisation

    @property
    def training_cost(self) -> float:
        layers = self._trained_layers + _FROZEN_COST * (self.backbone.layers - self._trained_layers)
        return layers * self.backbone.layer_weights / _BERT_BASE_WEIGHTS

    def training_memory(self, split: MemberSplit) -> float:
        backbone, training, top = self.backbone, split.member.training, self._trained_layers
        tokens = backbone.tokenizer.model_max_length * training.per_device_train_batch_size
        states = len(split.training) * _USUAL_TOKENS * (top < backbone.layers)
        per_trained = _TRAINED_WEIGHT_BYTES + 4 * bool(training.metric_for_best_model)
        return (
            4 * (backbone.layers * backbone.layer_weights + backbone.embedding_weights)
            + per_trained * self._trained_weights
            + backbone.width * (_ACTIVATION_BYTES * tokens * self.recipe.windows * top + 2 * states)
        )

    @property
    def _trained_layers(self) -> int:
        depth, top = self.backbone.layers, self.options.trained_layers
        return depth if top is None else min(depth, top)

    @property
    def _trained_weights(self) -> float:
        embeddings = self.backbone.embedding_weights * (self.options.trained_layers is None)
        return self._trained_layers * self.backbone.layer_weights + embeddings

    def uses_gpu(self, folder: Path) -> bool:
        return True

    def check(self) -> str | None:
        entries = *self.recipe.tasks.values(), *self.recipe.members.values()
        for name in {name for entry in entries for name in entry.training.report_to} - {"all"}:
            _check_integration(name)
        return self.backbone.revision

    def prepare(self, data: TrainingData) -> Fit:
        from exist_ensemble.models.transformer.fp16 import with_fp32_fallback

        return with_fp32_fallback(self._fitting(data), self.recipe)

    def _fitting(self, data: TrainingData) -> Fit:
        from exist_ensemble.models.transformer.fitting import FineTuning

        return FineTuning(self.spec, self.recipe, self.backbone, data).fit

    def runtime(self, members: Sequence[Member]) -> Runtime:
        from exist_ensemble.models.transformer.runtime import TransformerRuntime

        return windowed(TransformerRuntime(members, self.recipe), self.recipe.windows)

    def export(self, member: Member, source: Path, folder: Path, is_first: bool) -> str:
        from exist_ensemble.models.transformer.quantisation import save_graphs

        _copy_all_but_weights(source, folder, is_first)
        save_graphs(member, source, folder, with_frozen=is_first)
        return "onnx"


class ProbeOptions(EncoderOptions):
    trained_layers: Literal[0] = 0


class Probe(Transformer):
    """Logistic regression on the mean state of an encoder that is not trained."""

    Options = ProbeOptions

    @property
    def runtime_key(self) -> Hashable:
        return self.spec

    def prepare(self, data: TrainingData) -> Fit:
        from exist_ensemble.models.transformer import probe

        return probe.prepare(self.spec, self.recipe, self.backbone, data)

    def runtime(self, members: Sequence[Member]) -> Runtime:
        from exist_ensemble.models.transformer.probe import ProbeRuntime

        return ProbeRuntime(self.recipe)

    def export(self, member: Member, source: Path, folder: Path, is_first: bool) -> str:
        from exist_ensemble.models.transformer.probe import save_graph

        _copy_all_but_weights(source, folder, is_first)
        save_graph(source, folder)
        return "onnx"


def _copy_all_but_weights(source: Path, folder: Path, with_tokeniser: bool) -> None:
    left = ["config.json", "model.safetensors", "head.safetensors"]
    left += () if with_tokeniser else TOKENISER_FILES
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns(*left))


def _check_integration(name: str) -> None:
    from transformers.integrations import integration_utils as integrations

    if name not in (known := integrations.INTEGRATION_TO_CALLBACK):
        raise ExistError(f"training.report_to: unknown {name!r}. {expected(name, known)}")
    if name not in integrations.get_available_reporting_integrations():
        raise ExistError(f"training.report_to names {name}, which is not installed. Install it.")
