"""bf16 linear layers in the layout that a CPU's matrix kernel reads.

`nn.Linear` has oneDNN rearrange its weight on every call, which costs about a sixth of the time.
These are the two operators with which `torch.compile` avoids that.
"""

import torch
from torch import nn

from exist_ensemble.models.batches import TOKENS_PER_BATCH
from exist_ensemble.models.transformer.layers import replace_modules


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.out_features, self.bias = linear.out_features, linear.bias
        self._packed = torch.ops.mkldnn._reorder_linear_weight(
            linear.weight.detach(), TOKENS_PER_BATCH["cpu"]
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.shape[:-1].numel() == 1:  # a lone row has a kernel that adds in another order
            return self.forward(torch.cat([inputs, inputs]))[:1]
        outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self._packed, self.bias, "none", [], ""
        )
        return outputs


def pack(network: nn.Module) -> bool:
    """After this, the network can only predict. The operators are private, so they may be gone."""
    operators = "_reorder_linear_weight", "_linear_pointwise", "_is_mkldnn_bf16_supported"
    has_operators = all(hasattr(torch.ops.mkldnn, name) for name in operators)
    if is_possible := has_operators and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        replace_modules(network, nn.Linear, PackedLinear)
    return is_possible
