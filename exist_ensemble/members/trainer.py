"""transformers' `Trainer`, set up to train one network."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import patch_environment
from datasets import Dataset
from torch import nn
from torch.utils.data import DataLoader
from transformers import (
    EvalPrediction,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)
from transformers.utils.import_utils import is_torch_tf32_available

from exist_ensemble.members.batches import TrainingBatches
from exist_ensemble.members.devices import Process, has_native_bf16, this_process
from exist_ensemble.members.epochs import BestEpoch, history
from exist_ensemble.members.member import Validation
from exist_ensemble.members.monitor import Monitor
from exist_ensemble.members.storage import quietly
from exist_ensemble.progress import progress_bar
from exist_ensemble.recipe import Training


@dataclass(frozen=True)
class Examples:
    """What a network learns from. Rows are numbers, and the texts stay where members share them."""

    training: Collection[int]
    validation: Collection[int]
    lengths: Sequence[int] | Mapping[int, int]
    """Each row's size, to batch it with its like."""
    batch: Callable[[list[int]], Mapping[str, Any]]
    """Rows to the network's arguments, `labels` among them."""
    metrics: Callable[[EvalPrediction], dict[str, float]] | None = None


def train_network(
    network: nn.Module,
    examples: Examples,
    training: Training,
    *,
    name: str,
    seed: int,
    keep: str | None,
    checkpoints: Path,
    process: Process,
) -> Validation:
    """Train to the end, from the last whole checkpoint if there is one.

    The network is left with the weights of the epoch that is highest in the field `keep`, or
    else with the last.
    """
    # The number of processes sets the steps in an epoch, so another number starts afresh.
    folder = checkpoints / f"processes-{process.count}"
    epochs = BestEpoch(network, keep or "epoch", folder, process)
    with (
        training_arguments(training, seed, folder, process) as arguments,
        progress_bar(this_process().is_main) as bar,
    ):
        trainer = _RowTrainer(network, arguments, examples, [Monitor(name, bar), epochs])
        trainer.train(
            resume_from_checkpoint=str(epochs.resume_from) if epochs.resume_from else None
        )
    network.load_state_dict(epochs.weights)
    return Validation(
        **epochs.best(trainer.state).model_dump(),
        training_rows=len(examples.training),
        validation_rows=len(examples.validation),
        history=tuple(history(trainer.state)),
    )


class _RowTrainer(Trainer):
    def __init__(
        self,
        network: nn.Module,
        arguments: TrainingArguments,
        examples: Examples,
        callbacks: list[TrainerCallback],
    ) -> None:
        def dataset(rows: Collection[int]) -> Dataset:
            return Dataset.from_dict({"row": sorted(rows, key=examples.lengths.__getitem__)})

        self._rows = dataset(examples.training)
        self._lengths = [examples.lengths[row] for row in self._rows["row"]]
        super().__init__(
            model=network,
            args=arguments,
            data_collator=lambda items: dict(examples.batch([item["row"] for item in items])),
            train_dataset=self._rows,
            eval_dataset=dataset(examples.validation),
            compute_metrics=examples.metrics,
            callbacks=callbacks,
        )
        self.remove_callback(PrinterCallback)

    def get_train_dataloader(self) -> DataLoader[Any]:
        # Not prepared by accelerate, which would repeat rows to even out the processes' shares.
        args = self.args
        batches = TrainingBatches(
            self._lengths, args.train_batch_size, args.seed, args.process_index, args.world_size
        )
        return _EpochLoader(self._rows, batch_sampler=batches, collate_fn=self.data_collator)


class _EpochLoader(DataLoader[Any]):
    batch_sampler: TrainingBatches

    def set_epoch(self, epoch: int) -> None:
        self.batch_sampler.epoch = epoch


class _OneDeviceArguments(TrainingArguments):
    """Outside a distributed launch, the Trainer would take GPU 0 and spread over all the rest."""

    @property
    def device(self) -> torch.device:
        _ = super().device  # sets up `distributed_state`
        return torch.device(self.distributed_state.device)

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)


@contextmanager
def training_arguments(
    training: Training, seed: int, folder: Path, process: Process
) -> Iterator[TrainingArguments]:
    """Arguments for a Trainer that lives inside the block.

    A `process` with a count of one trains alone, even as part of a larger launch. accelerate
    learns of a launch from the environment, so the block hides it.
    """
    on_cuda = process.device.type == "cuda"
    chosen: dict[str, Any] = {
        "metric_for_best_model": None,  # `BestEpoch` chooses
        "bf16": training.bf16 and has_native_bf16(process.device),
        "tf32": training.tf32 and on_cuda and is_torch_tf32_available(),
    }
    environment = {"ACCELERATE_TORCH_DEVICE": process.device, "ACCELERATE_MIXED_PRECISION": "no"}
    if process.count == 1:
        environment |= {"LOCAL_RANK": "-1", "WORLD_SIZE": "1", "PMI_SIZE": "1"}
    with patch_environment(**environment):
        with quietly():  # it would warn that a process which trains alone is not distributed
            arguments = _OneDeviceArguments(
                **(training.model_dump() | chosen),
                output_dir=str(folder),
                seed=seed,
                use_cpu=not on_cuda,
                eval_strategy="epoch",
                logging_strategy="epoch",
                save_strategy="no",  # `BestEpoch` asks for the checkpoints that it needs
                logging_nan_inf_filter=False,
                label_names=["labels"],
                remove_unused_columns=False,
                ddp_find_unused_parameters=False,
                disable_tqdm=True,
                report_to="none",
            )
        if on_cuda:
            torch.cuda.set_device(process.device)
        yield arguments
