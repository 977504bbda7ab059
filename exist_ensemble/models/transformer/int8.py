"""int8 linear layers for the frozen part of an encoder, on a CPU that lacks bf16.

These are the two operators that torch's own quantisation compiles to.
"""

import torch
from torch import nn

from exist_ensemble.models.transformer.layers import replace_modules

# Without VNNI, x86 adds the products in 16 bits, which 8-bit weights can overflow.
_WEIGHT_LEVELS, _INPUT_LEVELS, _INPUT_ZERO = 63, 127, 128


class Int8Linear(nn.Module):
    """Each token has its own scale, since encoders give a few tokens values far above the rest."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self._scales = _scales(weight, _WEIGHT_LEVELS).squeeze(1)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()
        levels = (weight / self._scales[:, None]).round().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(levels, None)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        scales = _scales(inputs, _INPUT_LEVELS)
        levels = (inputs / scales).add_(_INPUT_ZERO + 0.5).to(torch.uint8)
        given = levels, 1.0, _INPUT_ZERO, self._packed, self._scales, self._zeros, None
        products = torch.ops.onednn.qlinear_pointwise(*given, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(self._bias, products, scales, out=products)


def quantise(network: nn.Module) -> None:
    """After this, the network can only predict. A torch without oneDNN stays in fp32."""
    if torch.backends.mkldnn.is_available():
        replace_modules(network, nn.Linear, Int8Linear)


def _scales(rows: torch.Tensor, levels: int) -> torch.Tensor:
    largest = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    return (largest + 1e-12) / levels
