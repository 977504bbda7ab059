"""Pretrained models: load one, check it, and give it a fresh head."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    set_seed,
)

from exist_ensemble.data.posts import content_hash
from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.errors import ExistError, first_line, is_out_of_memory, listed
from exist_ensemble.models.transformer import hub
from exist_ensemble.models.transformer.layers import FAMILIES
from exist_ensemble.models.transformer.storage import (
    absent_weights,
    load_model,
    load_tokenizer,
    weights_digest,
)
from exist_ensemble.recipe import Recipe


@dataclass(frozen=True)
class Backbone:
    """A model that is known to load. Its tokenizer's `model_max_length` is the limit to use."""

    name: str
    folder: str
    revision: str | None
    tokenizer: PreTrainedTokenizerBase
    options: Mapping[str, Any]
    """For `load_model`."""
    layers: int
    """Those that members keep."""
    width: int
    layer_weights: float
    """How many weights a layer has."""
    embedding_weights: int

    @cached_property
    def fingerprint(self) -> str:
        """A hash of its weights and vocabulary, since its name can come to mean others."""
        vocabulary, length = (
            sorted(self.tokenizer.get_vocab().items()),
            self.tokenizer.model_max_length,
        )
        return content_hash(vocabulary, length, weights_digest(Path(self.folder)))


def open_backbone(spec: MemberSpec, recipe: Recipe, revision: str | None = None) -> Backbone:
    """Download and check a backbone, so that it cannot fail hours into a training."""
    name, fix = spec.backbone, f"Replace it with --set {spec.key}=NAME_OR_FOLDER"
    try:
        folder, revision = hub.resolve(name, revision)
        tokenizer = load_tokenizer(str(folder))
        model, missing = load_model(str(folder), device_map="meta")  # which reads no weights
    except Exception as error:  # the Hub, tokenizers and safetensors share no base class
        if is_out_of_memory(error):
            raise
        other = f"{first_line(error)} {fix}, for example google-bert/bert-base-multilingual-cased."
        advice = hub.advice(name, error) or other
        raise ExistError(f"Cannot load the backbone {name!r}: {advice}") from error
    config, layers = model.config, spec.options.layers
    if tokenizer.pad_token is None:  # as a decoder's may be
        tokenizer.pad_token = tokenizer.eos_token
    if fault := _fault(model, tokenizer, missing):
        raise ExistError(f"The backbone {name!r} {fault}. {fix}.")
    if spec.options.cut and config.model_type not in FAMILIES:
        raise ExistError(
            f"trained_layers works with the model types {listed(FAMILIES)}, but {name!r} is "
            f"{config.model_type!r}. Fine-tune all of it with --set trained_layers=null."
        )
    if layers and layers > config.num_hidden_layers:
        raise ExistError(
            f"members.{spec.name}.layers is {layers}, but {name!r} has only "
            f"{config.num_hidden_layers}. Lower it."
        )
    if recipe.adaptation and not (
        type(config) in MODEL_FOR_MASKED_LM_MAPPING and tokenizer.mask_token
    ):
        raise ExistError(
            f"The backbone {name!r} is not a masked-language model, so it cannot be adapted. "
            "Choose another, or leave the step out with --set adaptation=null."
        )
    limits = (tokenizer.model_max_length, _positions(model), recipe.max_length)
    tokenizer.model_max_length = min(limit for limit in limits if limit)
    options = kept_layers(config, layers)
    if type(config) not in MODEL_FOR_MASKED_LM_MAPPING:
        options["pad_token_id"] = tokenizer.pad_token_id  # by which a decoder finds a text's end
    depth = getattr(config, "num_hidden_layers", 1)
    in_layers, width = model.num_parameters(exclude_embeddings=True), config.hidden_size
    sizes = layers or depth, width, in_layers / depth, model.num_parameters() - in_layers
    return Backbone(name, str(folder), revision, tokenizer, options, *sizes)


def kept_layers(config: Any, layers: int | None) -> dict[str, Any]:
    """`load_model`'s options to keep only so many, from the bottom."""
    options: dict[str, Any] = {"num_hidden_layers": layers} if layers else {}
    if layers and (types := getattr(config, "layer_types", None)):
        options["layer_types"] = types[:layers]
    return options


def fresh_classifier(
    backbone: Backbone, member: Member, dtype: torch.dtype = torch.float32
) -> PreTrainedModel:
    """The backbone under a head that depends on the member's seed alone."""
    set_seed(member.seed)
    model, _ = load_model(
        backbone.folder,
        dtype=dtype,
        id2label=dict(enumerate(member.head.classes)),
        label2id={label: index for index, label in enumerate(member.head.classes)},
        problem_type=f"{'single' if member.head.is_plain else 'multi'}_label_classification",
        ignore_mismatched_sizes=True,
        **backbone.options,
    )
    # A checkpoint's own head is loaded whenever its size fits, as TRAC-2020's two labels do.
    for layer in head_layers(model).values():
        nn.init.normal_(layer.weight, std=getattr(model.config, "initializer_range", 0.02))
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return model


def head_layers(model: PreTrainedModel) -> dict[str, nn.Linear]:
    """The linear layers above the encoder, by name. The last one gives the logits."""
    encoder = set(model.base_model.modules())
    return {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear) and module not in encoder
    }


def _fault(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, missing: list[str]) -> str:
    """What transformers would pass over in silence, leaving a model that cannot learn."""
    if absent := absent_weights(model, missing):
        return f"lacks the weights {listed(absent, most=2)}"
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        return "has no tokenizer files"
    if not tokenizer.is_fast or tokenizer.pad_token_id is None:
        return "is not a text model with a fast tokenizer and a padding token"
    if len(tokenizer) > model.config.vocab_size:
        return "has a tokenizer with more tokens than the model has embeddings"
    return ""


def _positions(model: PreTrainedModel) -> int | None:
    """How many tokens the position table holds. RoBERTa's starts after its padding index."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if isinstance(table, nn.Embedding):
        return table.num_embeddings - (0 if table.padding_idx is None else table.padding_idx + 1)
    return getattr(model.config, "max_position_embeddings", None)
