"""What happens at the end of an epoch: keep the best weights, and leave a way to resume."""

import shutil
from pathlib import Path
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


def history(state: TrainerState) -> list[Epoch]:
    """The epochs so far, from the log that the Trainer keeps in its checkpoints."""
    losses = [entry["loss"] for entry in state.log_history if "loss" in entry]
    scores = [
        {key.removeprefix("eval_"): value for key, value in entry.items()}
        for entry in state.log_history
        if "eval_loss" in entry
    ]
    return [
        Epoch.model_validate({**score, "epoch": number, "training_loss": loss})
        for number, (loss, score) in enumerate(zip(losses, scores, strict=True), start=1)
    ]


class BestEpoch(TrainerCallback):
    """Holds the best weights in memory, and one checkpoint on disk that is known to be whole.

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
        self.weights = {}
        if self.resume_from:
            best = self.resume_from / _BEST
            # Read, not mapped: Windows cannot delete a file that is mapped.
            self.weights = load((best if best.exists() else best.with_stem("model")).read_bytes())

    def best(self, state: TrainerState) -> Epoch:
        """Of the epochs with the highest score, the one with the lowest validation loss."""
        epochs, field = history(state), self._metric or "epoch"
        field = "subset_accuracy" if getattr(epochs[0], field) is None else field  # of label sets
        return max(epochs, key=lambda epoch: (getattr(epoch, field), -epoch.loss))

    def on_epoch_begin(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        if args.device.type == "mps":  # whose random state the Trainer's checkpoints leave out
            torch.mps.manual_seed(args.seed << 32 | state.global_step)

    def on_epoch_end(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        control.should_save = not control.should_training_stop  # nothing resumes after the last

    def on_evaluate(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        if self._latest_is_best(state):
            weights = self._network.state_dict()
            self.weights = {name: value.to("cpu", copy=True) for name, value in weights.items()}

    def on_save(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        self._group.gather(None)
        if not self._group.is_main:
            return
        written = self._folder / f"checkpoint-{state.global_step}"
        if not self._latest_is_best(state):
            save_file(self.weights, written / _BEST)
        follow_umask(written)
        whole = written.rename(self._folder / f"{_WHOLE}{state.global_step}")
        for older in set(self._folder.iterdir()) - {whole}:
            shutil.rmtree(older)

    def _latest_is_best(self, state: TrainerState) -> bool:
        return self.best(state) == history(state)[-1]
