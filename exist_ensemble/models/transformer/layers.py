"""A classifier cut in two: frozen lower layers that members share, and the part that is trained.

Both halves are views. They share their weights with the classifier, which stays a standard
model and is what gets saved.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import nn
from transformers import PreTrainedModel

from exist_ensemble.ensemble.head import Section
from exist_ensemble.models.transformer.loss import weighted_loss

Module = TypeVar("Module", bound=nn.Module)


@dataclass(frozen=True)
class Family:
    """The names of some modules in an encoder."""

    layers: str
    after_attention: str | None
    """Within a layer, the first module that treats tokens apart, if the head reads only one."""
    in_every_layer: str | None = None
    """A module that the frozen layers use too, and that is therefore frozen with them."""
    after_layers: str | None = None


_BERT = Family("encoder.layer", "attention.output")
FAMILIES = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "distilbert": Family("transformer.layer", "sa_layer_norm"),
    "mpnet": Family("encoder.layer", "attention.LayerNorm", "encoder.relative_attention_bias"),
    "modernbert": Family("layers", None, after_layers="final_norm"),
}


class FrozenLayers(nn.Module):
    """Token ids to the hidden states that enter the first trained layer, or leave the last one."""

    def __init__(self, model: PreTrainedModel, trained_layers: int) -> None:
        super().__init__()
        self.encoder = cast(PreTrainedModel, view(model).base_model)
        if getattr(self.encoder, "pooler", None):
            self.encoder.register_module("pooler", None)
        if trained_layers:
            del _layers(self.encoder)[-trained_layers:]
            if norm := FAMILIES[model.config.model_type].after_layers:
                self.encoder.set_submodule(norm, nn.Identity())
        self.eval()

    def forward(self, inputs: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.encoder(input_ids=inputs, attention_mask=attention_mask)[0]
        return states


class TrainableLayers(nn.Module):
    """`FrozenLayers`'s states to logits, or token ids to logits where `trained_layers` is None."""

    def __init__(
        self, model: PreTrainedModel, trained_layers: int | None, sections: Sequence[Section] = ()
    ) -> None:
        """`sections` are needed to learn from `Head.target`'s weights."""
        super().__init__()
        self.model, self._sections = view(model), sections
        self.config = self.model.config  # the Trainer's label smoothing reads it
        encoder = self.model.base_model
        if family := FAMILIES.get(model.config.model_type):
            if trained_layers:
                encoder.embeddings = _PassThrough()
                del _layers(encoder)[:-trained_layers]
                if family.in_every_layer:
                    encoder.get_submodule(family.in_every_layer).requires_grad_(False)
            if family.after_attention:  # the other tokens are up to three quarters of a layer
                last = _layers(encoder)[-1].get_submodule(family.after_attention)
                last.register_forward_pre_hook(_first_token)

    def forward(
        self,
        inputs: torch.Tensor,
        attention_mask: torch.Tensor,
        labels: torch.Tensor | None = None,
        window_weights: torch.Tensor | None = None,
    ) -> dict[str, torch.Tensor]:
        is_states = inputs.is_floating_point()
        given = (
            {"inputs_embeds": inputs.to(self.model.dtype)} if is_states else {"input_ids": inputs}
        )
        logits = self.model(**given, attention_mask=attention_mask).logits.float()
        if window_weights is not None:  # a matrix product would be rounded to bf16
            logits = (window_weights[:, :, None] * logits).sum(dim=1)
        if labels is None:
            return {"logits": logits}
        if labels.is_floating_point():
            return {"loss": weighted_loss(logits, labels, self._sections), "logits": logits}
        return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}


class _PassThrough(nn.Module):
    """Stands in for the embeddings. BERT passes the states by name and DistilBERT by position."""

    def forward(
        self, input_ids: None, inputs_embeds: torch.Tensor, *args: object, **kwargs: object
    ) -> torch.Tensor:
        return inputs_embeds


def replace_modules(
    network: nn.Module, old: type[Module], by: Callable[[Module], nn.Module]
) -> None:
    for name, module in list(network.named_modules()):
        if isinstance(module, old):
            network.set_submodule(name, by(module))


def view(model: PreTrainedModel) -> PreTrainedModel:
    """Modules of its own, which share the model's weights."""
    return copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})


def _layers(encoder: Any) -> nn.ModuleList:
    return cast(nn.ModuleList, encoder.get_submodule(FAMILIES[encoder.config.model_type].layers))


def _first_token(_: nn.Module, states: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    return tuple(state[:, :1] for state in states)
