"""transformers' `Trainer`, set up to train one network."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import patch_environment
from datasets import Dataset
from torch import nn
from torch.utils.data import DataLoader
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.utils.import_utils import is_torch_tf32_available

from exist_ensemble.models.batches import TrainingBatches
from exist_ensemble.models.fitted import MemberSplit, Tracking, Validation
from exist_ensemble.models.transformer.devices import allowing_tf32, has_native_bf16, trains_in_fp16
from exist_ensemble.models.transformer.epochs import BestEpoch, history
from exist_ensemble.models.transformer.metric import MemberMetric
from exist_ensemble.models.transformer.monitor import Monitor
from exist_ensemble.processes import ProcessGroup, this_process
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


@dataclass(frozen=True)
class Settings:
    name: str
    training: Training
    seed: int
    metric: MemberMetric | None = None
    tracking: Tracking = field(default_factory=Tracking)
    allows_fp16: bool = False
    """Only where the caller repeats in fp32 a training that diverges."""

    @classmethod
    def of(cls, split: MemberSplit) -> "Settings":
        member, metric = split.member, MemberMetric(split.member.head)
        return cls(member.path, member.training, member.seed, metric, split.tracking, True)


def train_network(
    network: nn.Module,
    examples: Examples,
    settings: Settings,
    checkpoints: Path,
    processes: ProcessGroup,
    device: torch.device,
) -> Validation:
    """Train from the last whole checkpoint if there is one, and keep the best epoch's weights."""
    # The number of processes sets the steps in an epoch, so another number starts afresh.
    folder = checkpoints / f"processes-{processes.count}"
    epochs = BestEpoch(network, settings.training.metric_for_best_model, folder, processes)
    with (
        training_arguments(settings, folder, device) as arguments,
        progress_bar(this_process().is_main) as bar,
    ):
        callbacks = [Monitor(settings.name, bar, settings.tracking.on_epoch), epochs]
        trainer = _RowTrainer(network, arguments, examples, settings.metric, callbacks)
        trainer.train(str(epochs.resume_from) if epochs.resume_from else None)
    if trainer.optimizer:  # the Trainer's cycles would keep it on the device until a collection
        trainer.optimizer.state.clear()
    if epochs.weights:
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
        metric: Any,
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
            compute_metrics=metric,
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
        self.batch_sampler.set_epoch(epoch)


@contextmanager
def training_arguments(
    settings: Settings, folder: Path, device: torch.device
) -> Iterator[TrainingArguments]:
    """Arguments for a Trainer that lives inside the block. It takes every card that it sees."""
    training, on_cuda = settings.training, device.type == "cuda"
    chosen: dict[str, Any] = {
        "metric_for_best_model": None,  # `BestEpoch` chooses
        "bf16": training.bf16 and has_native_bf16(device),
        "fp16": settings.allows_fp16 and trains_in_fp16(training, device),
    }
    if on_cuda:  # a batch without gradients takes far less memory, and as long to launch
        size = max(training.per_device_eval_batch_size, 4 * training.per_device_train_batch_size)
        chosen["per_device_eval_batch_size"] = size
    environment: dict[str, object] = {"ACCELERATE_MIXED_PRECISION": "no"}  # a launcher's default
    if settings.tracking.logs:
        environment["TENSORBOARD_LOGGING_DIR"] = settings.tracking.logs
    tf32 = allowing_tf32(training.tf32 and is_torch_tf32_available()) if on_cuda else nullcontext()
    with patch_environment(**environment), tf32:
        yield TrainingArguments(
            **(training.model_dump(exclude={"use_mps_device", "tf32"}) | chosen),
            output_dir=str(folder),
            seed=settings.seed,
            use_cpu=device.type == "cpu",
            dataloader_pin_memory=False,  # a batch is token ids, or on the device already
            eval_strategy="epoch",
            logging_strategy="epoch",
            save_strategy="no",  # `BestEpoch` asks for the checkpoints that it needs
            logging_nan_inf_filter=False,
            label_names=["labels"],
            remove_unused_columns=False,
            ddp_find_unused_parameters=False,
            disable_tqdm=True,
            report_to=list(settings.tracking.report_to),
            run_name=settings.name,
        )
