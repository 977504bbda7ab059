"""A process's place among those that `accelerate launch` started. Alone, it needs no torch."""

import atexit
import gc
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from exist_ensemble.errors import ExistError

# A process that has finished its own members waits for those of the slowest.
_PATIENCE = timedelta(days=7)
_LAUNCH_SIZES = ("WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
_OF_A_LAUNCH = re.compile(
    r"(LOCAL_|GROUP_|ROLE_)?(RANK|WORLD_SIZE)|(MASTER|TORCHELASTIC|ACCELERATE|PMI|O?MPI|MV2)_.*"
)


@dataclass(frozen=True, kw_only=True)
class ProcessGroup:
    index: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        return self.index == 0

    def gather(self, value: Any) -> list[Any]:
        """Every process's `value`, in their order. Returns once all have called it."""
        if self.count == 1:
            return [value]
        import torch

        values = [None] * self.count
        torch.distributed.all_gather_object(values, value)
        return values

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
def this_process() -> ProcessGroup:
    has_others = any(os.environ.get(name, "1") != "1" for name in _LAUNCH_SIZES)
    return join_launch()[0] if has_others else ProcessGroup()


def is_launched() -> bool:
    """Even as the only process."""
    return this_process().count > 1 or os.environ.get("LOCAL_RANK", "-1") != "-1"


def spare_the_collector() -> None:
    """For a process of our own. A full collection of what torch imports takes half a second."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def without_launch(environment: Mapping[str, str]) -> dict[str, str]:
    """For a child process, which is none of the launch's."""
    return {name: value for name, value in environment.items() if not _OF_A_LAUNCH.fullmatch(name)}


@cache
def join_launch() -> tuple[ProcessGroup, Any]:
    """This process's place and its torch device, as accelerate finds them."""
    import torch
    from accelerate import PartialState

    state = PartialState(cpu=not torch.cuda.is_available(), timeout=_PATIENCE)
    if state.num_processes > 1:
        atexit.register(state.destroy_process_group)
    device = state.device
    if device.type == "cuda" and device.index is None:  # as it is outside a launch
        device = torch.device("cuda", torch.cuda.current_device())
    return ProcessGroup(index=state.process_index, count=state.num_processes), device
