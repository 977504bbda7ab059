"""Dropout that is cheap on a CPU.

PyTorch draws a random float for every value, and with dropout its fused attention falls back
to fp32. Here one 64-bit draw serves eight values, which rounds the rate to a 256th.
"""

import torch
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.masking_utils import eager_mask

from exist_ensemble.models.transformer.layers import FAMILIES, replace_modules

_ATTENTION = "exist_ensemble_byte_dropout"


def byte_dropout(values: torch.Tensor, rate: float) -> torch.Tensor:
    dropped = min(round(rate * 256), 255)
    if not dropped:
        return values
    draws = torch.empty(-(-values.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
    kept = draws.view(torch.uint8)[: values.numel()].view(values.shape).ge_(dropped)
    return values * kept.to(values.dtype).mul_(256 / (256 - dropped))


def use_byte_dropout(model: PreTrainedModel, device: torch.device) -> None:
    if device.type != "cpu" or model.config.model_type not in FAMILIES:
        return
    replace_modules(model, nn.Dropout, lambda dropout: _ByteDropout(dropout.p))
    if not getattr(model, "_supports_attention_backend", False):  # it calls a dropout module
        return
    AttentionInterface.register(_ATTENTION, _attention)
    AttentionMaskInterface.register(_ATTENTION, eager_mask)
    model.set_attn_implementation(_ATTENTION)


class _ByteDropout(nn.Dropout):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return byte_dropout(input, self.p) if self.training else input


def _attention(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float,
    dropout: float = 0.0,
    **_: object,
) -> tuple[torch.Tensor, None]:
    scores = (query * scaling) @ key.transpose(2, 3)
    if attention_mask is not None:
        scores = scores + attention_mask.to(scores.dtype)
    return (byte_dropout(scores.softmax(-1), dropout) @ value).transpose(1, 2), None
