"""What this process may train on: its cards or its CPU, and how many workers they hold."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from exist_ensemble.errors import ExistError
from exist_ensemble.processes import join_launch, this_process
from exist_ensemble.recipe import Recipe

_USABLE = 0.9  # of a device's memory
_HOST_BYTES = 4e9  # of main memory, for a worker that trains on a card


@dataclass(frozen=True)
class Device:
    memory: float
    """In bytes."""
    card: str = ""
    """Its name in `CUDA_VISIBLE_DEVICES`, which is empty for the CPU."""


@dataclass(frozen=True)
class Hardware:
    devices: Sequence[Device]
    cores: int
    workers: int
    """The most at once, on all the devices."""


def find_hardware(recipe: Recipe) -> Hardware:
    """It opens no card, since that would take memory from the workers."""
    import psutil
    import torch

    cores, free = torch.get_num_threads(), _USABLE * psutil.virtual_memory().available
    if not torch.cuda.is_available():
        on_mps = recipe.asks_for_mps and torch.backends.mps.is_available()
        return Hardware([Device(free)], cores, 1 if on_mps else cores)
    numbers = [*range(torch.cuda.device_count())]
    names = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(",", " ").split() or numbers
    cards = [
        Device(_USABLE * torch.cuda.get_device_properties(number).total_memory, str(names[number]))
        for number in ([join_launch()[1].index] if this_process().count > 1 else numbers)
    ]
    # A step on a card keeps one core busy with launching its kernels.
    return Hardware(cards, cores, max(1, min(max(cores, len(cards)), int(free / _HOST_BYTES))))


def workers_asked_for() -> int | None:
    if not (given := os.environ.get("EXIST_WORKERS", "").strip()):
        return None
    if not (given.isdecimal() and int(given)):
        raise ExistError(f"EXIST_WORKERS should be a whole number above 0, found {given!r}.")
    return int(given)
