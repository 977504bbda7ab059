"""The usual kind of member: a standard Hugging Face classifier."""

import shutil
from collections.abc import Hashable, Sequence
from functools import cached_property
from pathlib import Path

import torch

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError, expected
from exist_ensemble.models.fitted import Fit, MemberSplit, TrainingData
from exist_ensemble.models.kind import Kind, Runtime
from exist_ensemble.models.tokeniser import TOKENISER_FILES
from exist_ensemble.models.transformer.backbone import Backbone, open_backbone
from exist_ensemble.models.transformer.runtime import TransformerRuntime, load_member
from exist_ensemble.models.transformer.storage import WEIGHTS_FILE
from exist_ensemble.models.windows import windowed

_BERT_BASE_WEIGHTS = 85e6  # without its embeddings
_FROZEN_COST = 0.1  # a frozen layer runs forward once, and a trained one both ways in each epoch
_TRAINED_WEIGHT_BYTES = 14  # its gradient, Adam's two moments, and its half-precision copy
_ACTIVATION_BYTES = 40  # for each value of a layer's state, in mixed precision
_USUAL_TOKENS = 64


class Transformer(Kind):
    """Its methods import the `Trainer` and the exporter, which prediction has no use for."""

    @cached_property
    def backbone(self) -> Backbone:
        return open_backbone(self.spec, self.recipe, self.revision)

    @property
    def runtime_key(self) -> Hashable:
        return self.spec.backbone, self.spec.layers, self.spec.normalisation

    @property
    def training_cost(self) -> float:
        layers = self._trained_layers + _FROZEN_COST * (self.backbone.layers - self._trained_layers)
        return layers * self.backbone.layer_weights / _BERT_BASE_WEIGHTS

    def training_memory(self, split: MemberSplit) -> float:
        backbone, training, top = self.backbone, split.member.training, self._trained_layers
        is_whole = self.spec.trained_layers is None
        trained = top * backbone.layer_weights + is_whole * backbone.embedding_weights
        tokens = backbone.tokenizer.model_max_length * training.per_device_train_batch_size
        states = len(split.training) * _USUAL_TOKENS * (top < backbone.layers)
        return (
            4 * (backbone.layers * backbone.layer_weights + backbone.embedding_weights)
            + (_TRAINED_WEIGHT_BYTES + 4 * bool(training.metric_for_best_model)) * trained
            + backbone.width * (_ACTIVATION_BYTES * tokens * self.recipe.windows * top + 2 * states)
        )

    @property
    def _trained_layers(self) -> int:
        depth, top = self.backbone.layers, self.spec.trained_layers
        return depth if top is None else min(depth, top)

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
        from exist_ensemble.models.transformer.fitting import prepare

        return prepare(self.spec, self.recipe, self.backbone, data)

    def runtime(self, members: Sequence[Member]) -> Runtime:
        return windowed(TransformerRuntime(members, self.recipe), self.recipe.windows)

    def export(self, member: Member, source: Path, folder: Path, is_first: bool) -> str:
        from exist_ensemble.models.transformer.quantisation import save_graphs

        replaced = ("config.json", WEIGHTS_FILE, *(() if is_first else TOKENISER_FILES))
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns(*replaced))
        # Exported SDPA guards against texts with no tokens, which is slow and cannot happen.
        model = load_member(source, member, torch.float32, attn_implementation="eager")
        save_graphs(model, self.spec.trained_layers, folder, with_frozen=is_first)
        return "onnx"


def _check_integration(name: str) -> None:
    from transformers.integrations import integration_utils as integrations

    if name not in (known := integrations.INTEGRATION_TO_CALLBACK):
        raise ExistError(f"training.report_to: unknown {name!r}. {expected(name, known)}")
    if name not in integrations.get_available_reporting_integrations():
        raise ExistError(f"training.report_to names {name}, which is not installed. Install it.")
