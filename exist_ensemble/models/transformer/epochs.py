"""Keep the best epoch's weights, and leave a way to resume."""

import shutil
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from safetensors.torch import load, save_file
from torch import nn
from transformers import TrainerCallback, TrainerState

from exist_ensemble.files import follow_umask
from exist_ensemble.models.fitted import Epoch
from exist_ensemble.processes import ProcessGroup

_WHOLE = "whole-"
_BEST = "best.safetensors"
_SECONDS_BETWEEN_CHECKPOINTS = 300
_STEPS_BETWEEN_CLOCK_READINGS = 5  # at which the processes have to agree


def history(state: TrainerState) -> list[Epoch]:
    """The epochs so far, from the log that the Trainer keeps in its checkpoints."""
    epochs, losses, step = list[Epoch](), list[tuple[float, float]](), 0.0
    for entry in state.log_history:
        if "loss" in entry:  # the mean since the last checkpoint
            losses.append((entry["loss"], entry["step"] - step))
            step = entry["step"]
        elif "eval_loss" in entry:
            scores = {key.removeprefix("eval_"): value for key, value in entry.items()}
            scores |= {"epoch": len(epochs) + 1, "training_loss": fmean(*zip(*losses, strict=True))}
            epochs.append(Epoch.model_validate(scores))
            losses.clear()
    return epochs


class BestEpoch(TrainerCallback):
    """Holds the best weights on their device, and one checkpoint on disk that is known to be whole.

    The Trainer writes a checkpoint in place, so a kill can leave half of one. A checkpoint is
    renamed once every process has written its part, and only renamed ones are resumed from.
    """

    def __init__(
        self, network: nn.Module, metric: str | None, folder: Path, group: ProcessGroup
    ) -> None:
        self._network, self._metric, self._folder, self._group = network, metric, folder, group
        self.resume_from = max(
            folder.glob(f"{_WHOLE}*"),
            key=lambda path: int(path.name.removeprefix(_WHOLE)),
            default=None,
        )
        self._saved_at = time.monotonic()
        self.weights: dict[str, torch.Tensor] = {}
        """Empty where the last epoch is the one to keep."""
        if self.resume_from and metric:
            best = self.resume_from / _BEST
            # Read, not mapped: Windows cannot delete a file that is mapped.
            self.weights = load((best if best.exists() else best.with_stem("model")).read_bytes())

    def best(self, state: TrainerState) -> Epoch:
        """Of the epochs with the highest score, the one with the lowest validation loss."""
        epochs, field = history(state), self._metric or "epoch"
        field = "subset_accuracy" if getattr(epochs[0], field) is None else field  # of label sets
        return max(epochs, key=lambda epoch: (getattr(epoch, field), -epoch.loss))

    def on_step_begin(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        if args.device.type == "mps":  # whose random state the Trainer's checkpoints leave out
            torch.mps.manual_seed(args.seed << 32 | state.global_step)

    def on_step_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        is_last = control.should_training_stop or not (state.epoch or 0) % 1
        if not (is_last or state.global_step % _STEPS_BETWEEN_CLOCK_READINGS):
            # Checkpoints hold the log, but not the loss that has added up since its last entry.
            control.should_log = control.should_save = self._is_due()

    def on_epoch_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        # A card repeats a short epoch in about the time that its checkpoint takes to write.
        is_worth_it = args.device.type != "cuda" or self._is_due()
        control.should_save = is_worth_it and not control.should_training_stop

    def on_evaluate(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        if self._metric and self._latest_is_best(state):
            self.weights = {}  # first, so that the device never holds two copies
            if not control.should_training_stop:
                self.weights = {k: v.clone() for k, v in self._network.state_dict().items()}

    def on_save(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        self._group.gather(None)
        self._saved_at = time.monotonic()
        if not self._group.is_main:
            return
        written = self._folder / f"checkpoint-{state.global_step}"
        if self.weights and ((state.epoch or 0) % 1 or not self._latest_is_best(state)):
            save_file(self.weights, written / _BEST)
        follow_umask(written)
        whole = written.rename(self._folder / f"{_WHOLE}{state.global_step}")
        for older in set(self._folder.iterdir()) - {whole}:
            shutil.rmtree(older)

    def _is_due(self) -> bool:
        is_due = time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_CHECKPOINTS
        return bool(self._group.gather(is_due)[0])

    def _latest_is_best(self, state: TrainerState) -> bool:
        return self.best(state) == history(state)[-1]
