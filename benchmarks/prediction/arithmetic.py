"""A prediction's useful arithmetic, as a share of what the machine can do in that time.

Useful means the encoders' linear layers on real tokens: not padding, attention, or anything that
was skipped. The peak is the fastest of repeated large matrix products in the same precision.
"""

import time
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import Predictor, Resources
from exist_ensemble.models.transformer.devices import device_for, precision
from exist_ensemble.models.transformer.layers import FrozenLayers, TrainableLayers
from exist_ensemble.models.transformer.packing import PackedLinear
from exist_ensemble.tasks import ENSEMBLE


def share_of_peak(run: Path, posts: Sequence[Post]) -> dict[str, float]:
    recipe = (manifest := usable_manifest(run)).groups[ENSEMBLE].recipe
    predictor, operations, real = Predictor(run, manifest, Resources()), [], [1.0]
    list(predictor.predict(posts[:: max(1, len(posts) // 8)]))  # loads the members

    def count(module: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        if isinstance(module, FrozenLayers | TrainableLayers):
            real[0] = inputs[1].float().mean().item()
        elif isinstance(module, nn.Linear | PackedLinear):
            is_padded = inputs[0].ndim == 3 and inputs[0].shape[1] > 1
            operations.append(2 * inputs[0].numel() * module.out_features * real[0] ** is_padded)

    with nn.modules.module.register_module_forward_pre_hook(count):
        start = time.perf_counter()
        list(predictor.predict(posts, need=Need.LABELS))
        reached = sum(operations) / (time.perf_counter() - start) / 1e9
    peak = _peak(device_for(recipe), precision(recipe, predicting=True))
    return {"gflops": round(reached), "peak_gflops": round(peak), "share": round(reached / peak, 2)}


def _peak(device: torch.device, dtype: torch.dtype) -> float:
    size = 8192 if device.type == "cuda" else 2048
    matrix, times = torch.randn(size, size, device=device, dtype=dtype), []
    layers = [nn.Linear(size, size, device=device, dtype=dtype).requires_grad_(False)]
    if device.type == "cpu" and dtype == torch.bfloat16:
        layers.append(PackedLinear(layers[0]))
    for layer in layers * 20:
        start = time.perf_counter()
        layer(matrix)[0, 0].item()  # waits for a GPU
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times) / 1e9
