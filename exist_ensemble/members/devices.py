"""This process's device, and the precision that it computes in."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import torch
from accelerate import PartialState

from exist_ensemble.errors import first_line
from exist_ensemble.members.peers import Peers

# A process that has finished its own members waits for those of the slowest.
_PATIENCE = timedelta(days=7)


@dataclass(frozen=True)
class Process(Peers):
    device: torch.device


@cache
def this_process() -> Process:
    state = PartialState(cpu=not torch.cuda.is_available(), timeout=_PATIENCE)
    atexit.register(state.destroy_process_group)
    device = state.device
    if device.type == "cuda" and device.index is None:  # as it is outside a launch
        device = torch.device("cuda", torch.cuda.current_device())
    return Process(device, index=state.process_index, count=state.num_processes)


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so only real instructions count."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def precision(device: torch.device, allows_bf16: bool) -> torch.dtype:
    return torch.bfloat16 if allows_bf16 and has_native_bf16(device) else torch.float32


def prediction_precision(device: torch.device, allows_half: bool) -> torch.dtype:
    """A GPU without bf16 uses fp16, whose narrow range endangers gradients but not answers."""
    if allows_half and device.type == "cuda" and not has_native_bf16(device):
        return torch.float16
    return precision(device, allows_half)


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    half = dtype != torch.float32
    return torch.autocast(device.type, dtype if half else torch.bfloat16, enabled=half)


@contextmanager
def as_memory_error() -> Iterator[None]:
    """Report a full GPU in a way that code without torch can catch."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(first_line(error)) from error
