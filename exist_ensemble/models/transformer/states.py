"""A classifier's hidden states, pooled for each text, which corrections are fitted to."""

from typing import Any

import torch
from torch import nn

from exist_ensemble.models.transformer.layers import FAMILIES, TrainableLayers


class WithStates(nn.Module):
    """Gives the logits, and texts x layers x width: the mean state that enters each of the
    network's layers, and then the state that leaves the last.

    An encoder of an unknown family gives the logits alone.
    """

    def __init__(self, network: TrainableLayers) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, inputs: torch.Tensor, attention_mask: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        if not (family := FAMILIES.get(self.network.config.model_type)):
            return (self.network(inputs, attention_mask)["logits"],)
        means = []

        def pool(states: Any) -> None:
            states = (states[0] if isinstance(states, tuple) else states).float()
            # The last layer may have kept only the token that the head reads.
            weights = attention_mask[:, None, : states.shape[1]].float()
            means.append(weights / weights.sum(-1, keepdim=True) @ states)

        layers = list(self.network.model.base_model.get_submodule(family.layers).children())
        hooks = [layer.register_forward_pre_hook(lambda _, given: pool(given)) for layer in layers]
        hooks.append(layers[-1].register_forward_hook(lambda *call: pool(call[-1])))
        try:
            return self.network(inputs, attention_mask)["logits"], torch.cat(means, dim=1)
        finally:
            for hook in hooks:
                hook.remove()
