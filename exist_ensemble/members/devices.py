"""This process's device, and its place among those that `accelerate launch` started."""

import atexit
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

import torch
from accelerate import PartialState

from exist_ensemble.errors import ExistError

# A process that has finished its own members waits for those of the slowest.
_PATIENCE = timedelta(days=7)


@dataclass(frozen=True)
class Process:
    device: torch.device
    index: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        return self.index == 0

    def gather(self, value: Any) -> list[Any]:
        """Every process's `value`, in their order. Returns once all have called it."""
        if self.count == 1:
            return [value]
        values = [None] * self.count
        torch.distributed.all_gather_object(values, value)
        return values

    def wait(self) -> None:
        self.gather(None)

    def on_main(self, action: Callable[[], object]) -> None:
        """Have the main process act while the others wait, and fail all of them if it fails."""
        failure = None
        if self.is_main:
            try:
                action()
            except ExistError as error:
                failure = error
        if failure := self.gather(failure)[0]:
            raise failure


@cache
def this_process() -> Process:
    state = PartialState(cpu=not torch.cuda.is_available(), timeout=_PATIENCE)
    atexit.register(state.destroy_process_group)
    return Process(state.device, state.process_index, state.num_processes)


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so only real instructions count."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def precision(device: torch.device, allows_bf16: bool) -> torch.dtype:
    return torch.bfloat16 if allows_bf16 and has_native_bf16(device) else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)
