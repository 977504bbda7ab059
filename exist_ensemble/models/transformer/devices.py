"""This process's device: its precision, and which networks it has room for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import nn

from exist_ensemble.errors import is_out_of_memory
from exist_ensemble.processes import join_launch
from exist_ensemble.recipe import Recipe, Training

Output = TypeVar("Output")

_held: WeakKeyDictionary[nn.Module, bool] = WeakKeyDictionary()
"""The networks on the device in order of arrival, and whether each is sure to be there whole."""


def device_for(recipe: Recipe) -> torch.device:
    device: torch.device = join_launch()[1]
    takes_mps = device.type == "cpu" and recipe.asks_for_mps and join_launch()[0].count == 1
    return torch.device("mps") if takes_mps and torch.backends.mps.is_available() else device


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so only real instructions count."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # torch's own checks. The public `get_capabilities` is newer than the oldest torch supported.
    has_instructions = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return device.type == "cpu" and has_instructions


def trains_in_fp16(training: Training, device: torch.device) -> bool:
    """With loss scaling, on a card that is too old for bf16."""
    return training.bf16 and device.type == "cuda" and not has_native_bf16(device)


@contextmanager
def allowing_tf32(is_allowed: bool) -> Iterator[None]:
    """The Trainer's own `tf32` outlasts it, and takes effect once a process for each value."""
    matmul = torch.backends.cuda.matmul
    name, value = "fp32_precision", "tf32" if is_allowed else "ieee"
    # It came with torch 2.9, which refuses a mix of it and the older setting.
    name, chosen = (name, value) if hasattr(matmul, name) else ("allow_tf32", is_allowed)
    usual = getattr(matmul, name)
    setattr(matmul, name, chosen)
    try:
        yield
    finally:
        setattr(matmul, name, usual)


def precision(recipe: Recipe, predicting: bool = False) -> torch.dtype:
    """On a GPU without bf16, what a training keeps is in fp32, and predictions are in fp16."""
    device = device_for(recipe)
    if recipe.allows_bf16 and has_native_bf16(device):
        return torch.bfloat16
    is_half = recipe.allows_bf16 and predicting and device.type == "cuda"
    return torch.float16 if is_half else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    half = dtype != torch.float32
    return torch.autocast(device.type, dtype if half else torch.bfloat16, enabled=half)


def on_device(device: torch.device, network: nn.Module, run: Callable[[], Output]) -> Output:
    """Call `run` with the network on the device, sending others back to the CPU if it is full."""
    while device.type != "cpu":
        try:
            if not _held.setdefault(network, False):
                _held[network.to(device)] = True
            return run()
        except RuntimeError as error:
            others = [other for other in _held if other is not network]
            if not (others and is_out_of_memory(error)):
                raise
        # Members take turns, so the newest is the one that is needed last.
        del _held[others[-1].cpu()]
        _held.update(dict.fromkeys(_held, False))  # it may share a weight with them
    return run()
