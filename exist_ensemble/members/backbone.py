"""Pretrained encoders: load one, check it, and give it a fresh head."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn
from transformers import (
    PreTrainedModel,
    PreTrainedTokenizerBase,
    set_seed,
)

from exist_ensemble.errors import ExistError, first_line, listed
from exist_ensemble.members.layers import FAMILIES
from exist_ensemble.members.member import Base, Member
from exist_ensemble.members.storage import absent_weights, load_model, load_tokenizer


@dataclass(frozen=True)
class Backbone:
    """An encoder that is known to load. Its tokenizer's `model_max_length` is the limit to use."""

    source: str
    tokenizer: PreTrainedTokenizerBase
    layers: int | None = None

    @property
    def options(self) -> dict[str, Any]:
        """For `load_model`."""
        return {"num_hidden_layers": self.layers} if self.layers else {}


def open_backbone(base: Base, max_length: int | None) -> Backbone:
    """Download and check a backbone, so that it cannot fail hours into a training."""
    name = base.backbone
    source = str(Path(name).expanduser()) if name.startswith("~") else name
    fix = f"Replace it with --set {base.key}=NAME_OR_FOLDER"
    try:
        tokenizer = load_tokenizer(source)
        model, missing = load_model(source)
    except Exception as error:  # the Hub, tokenizers and safetensors share no base class
        raise ExistError(
            f"Cannot load the backbone {name!r}: {first_line(error)} {fix}, for example "
            "google-bert/bert-base-multilingual-cased."
        ) from error
    if fault := _fault(model, tokenizer, missing):
        raise ExistError(f"The backbone {name!r} {fault}. {fix}.")
    if base.trained_layers and model.config.model_type not in FAMILIES:
        raise ExistError(
            f"trained_layers works with the model types {listed(FAMILIES)}, but {name!r} is "
            f"{model.config.model_type!r}. Fine-tune all of it with --set trained_layers=null."
        )
    if base.layers and base.layers > model.config.num_hidden_layers:
        raise ExistError(
            f"members.{base.name}.layers is {base.layers}, but {name!r} has only "
            f"{model.config.num_hidden_layers}. Lower it."
        )
    limits = (tokenizer.model_max_length, _positions(model), max_length)
    tokenizer.model_max_length = min(limit for limit in limits if limit)
    return Backbone(source, tokenizer, base.layers)


def fresh_classifier(backbone: Backbone, member: Member) -> PreTrainedModel:
    """The backbone under a head that depends on the member's seed alone."""
    set_seed(member.seed)
    model, _ = load_model(
        backbone.source,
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
        return "is not a text encoder with a fast tokenizer and a padding token"
    if len(tokenizer) > model.config.vocab_size:
        return "has a tokenizer with more tokens than the model has embeddings"
    return ""


def _positions(model: PreTrainedModel) -> int | None:
    """How many tokens the position table holds. RoBERTa's starts after its padding index."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if isinstance(table, nn.Embedding):
        return table.num_embeddings - (0 if table.padding_idx is None else table.padding_idx + 1)
    return getattr(model.config, "max_position_embeddings", None)
