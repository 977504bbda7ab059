"""A process's place among those that `accelerate launch` started. Alone, it needs no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from exist_ensemble.errors import ExistError


@dataclass(frozen=True, kw_only=True)
class Peers:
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
