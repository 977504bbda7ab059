"""Tell the user how a member's training is going, and stop one that has diverged."""

import math
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from rich.progress import Progress
from transformers import TrainerCallback, TrainerState

from exist_ensemble.errors import ExistError
from exist_ensemble.models.fitted import Epoch
from exist_ensemble.models.transformer.epochs import history
from exist_ensemble.progress import log


class Diverged(ExistError):
    pass


class Monitor(TrainerCallback):
    def __init__(self, name: str, bar: Progress, on_epoch: Callable[[Epoch], None] | None) -> None:
        self._name, self._bar, self._on_epoch = name, bar, on_epoch
        self._task = bar.add_task(name, total=None)
        self._start, self._first_step = time.monotonic(), 0

    def on_train_begin(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        self._start, self._first_step = time.monotonic(), state.global_step
        self._bar.reset(self._task, total=state.max_steps, completed=state.global_step)
        if state.global_step and state.is_world_process_zero:
            is_within, done = (state.epoch or 0) % 1, len(history(state))
            place = f"step {state.global_step}" if is_within else f"epoch {done}"
            log.info(f"{self._name}: resuming after {place}.")

    def on_epoch_begin(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        self._bar.update(self._task, description=self._title(len(history(state)) + 1, state))

    def on_step_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        self._bar.update(self._task, completed=state.global_step)

    def on_evaluate(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        epoch = history(state)[-1]
        if not math.isfinite(epoch.training_loss + epoch.loss):
            raise Diverged(
                f"{self._name}: the loss became NaN or infinite in epoch {epoch.epoch}. Train "
                "again with --overwrite and a lower training.learning_rate."
            )
        if state.is_world_process_zero:
            per_step = (time.monotonic() - self._start) / (state.global_step - self._first_step)
            left = timedelta(seconds=round(per_step * (state.max_steps - state.global_step)))
            log.info(
                f"{self._title(epoch.epoch, state)}: loss {epoch.training_loss:.3f}, "
                f"{epoch.summary()}, {left} left"
            )
        if self._on_epoch:
            self._on_epoch(epoch)

    def _title(self, epoch: int, state: TrainerState) -> str:
        return f"{self._name} epoch {epoch}/{state.num_train_epochs}"
