"""Texts to the padded batches that a network predicts on, and those to its device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from exist_ensemble.models.batches import TOKENS_PER_BATCH, inference_batches
from exist_ensemble.models.tokeniser import Tokeniser
from exist_ensemble.models.transformer.layers import FAMILIES
from exist_ensemble.models.transformer.packing import pack

_LENGTH_STEP = 4  # tokens. A smaller one pads less, and leaves fewer texts to share a batch


@dataclass(frozen=True)
class Padded:
    rows: NDArray[np.intp]
    """Which of the texts it holds."""
    ids: torch.Tensor
    mask: torch.Tensor


class Padding:
    """On a CPU in bf16, the last bit of any sum can move a score by a hundredth.

    There a text's padding depends on its own length alone, so that its sums are always the same.
    """

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self._is_bf16_cpu = device.type == "cpu" and dtype == torch.bfloat16
        self._tokens = TOKENS_PER_BATCH[device.type]
        self._step = _LENGTH_STEP if self._is_bf16_cpu else None

    @property
    def model_options(self) -> dict[str, Any]:
        """On a CPU in bf16, fused attention is slower than plain products for texts this short."""
        return {"attn_implementation": "eager"} if self._is_bf16_cpu else {}

    def ready(self, network: nn.Module, model_type: str) -> nn.Module:
        """Only packed layers are known to treat a row alike in any batch. Others get one text."""
        if self._is_bf16_cpu and not (model_type in FAMILIES and pack(network)):
            self._tokens, self._step = 1, None
        return network.eval()

    def batches(self, texts: Sequence[Any], tokeniser: Tokeniser) -> list[Padded]:
        batches = []
        for rows in inference_batches(texts, self._tokens, self._step):
            padded = tokeniser.padded([texts[row] for row in rows], self._step or 1)
            batches.append(Padded(np.array(rows), *map(torch.from_numpy, padded)))
        return batches


def sent(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A copy from ordinary memory would first wait for all the work that a GPU has been given."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
