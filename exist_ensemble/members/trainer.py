"""transformers' `Trainer`, set up for one member."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import patch_environment
from datasets import Dataset
from torch.utils.data import DataLoader
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.utils.import_utils import is_torch_tf32_available

from exist_ensemble.members.batches import TrainingBatches, pad
from exist_ensemble.members.devices import Process, has_native_bf16
from exist_ensemble.members.layers import Upper
from exist_ensemble.members.member import Lesson
from exist_ensemble.members.metric import compute_metrics
from exist_ensemble.recipe import Training


class MemberTrainer(Trainer):
    """Its datasets hold row numbers. The texts stay in `inputs`, which all members share."""

    def __init__(
        self,
        network: Upper,
        arguments: TrainingArguments,
        lesson: Lesson,
        inputs: Sequence[torch.Tensor],
        padding: int,
        callbacks: list[TrainerCallback],
    ) -> None:
        def collate(examples: list[dict[str, int]]) -> dict[str, torch.Tensor]:
            padded, mask = pad([inputs[example["row"]] for example in examples], padding)
            labels = torch.tensor([example["label"] for example in examples])
            return {"inputs": padded, "attention_mask": mask, "labels": labels}

        def dataset(targets: Mapping[int, int]) -> Dataset:
            rows = sorted(targets, key=lambda row: len(inputs[row]))
            return Dataset.from_dict({"row": rows, "label": [targets[row] for row in rows]})

        self._rows = dataset(lesson.training)
        self._lengths = [len(inputs[row]) for row in self._rows["row"]]
        super().__init__(
            model=network,
            args=arguments,
            data_collator=collate,
            train_dataset=self._rows,
            eval_dataset=dataset(lesson.validation),
            compute_metrics=compute_metrics,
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
        "bf16": training.bf16 and has_native_bf16(process.device),
        "tf32": training.tf32 and on_cuda and is_torch_tf32_available(),
    }
    environment = {"ACCELERATE_TORCH_DEVICE": process.device, "ACCELERATE_MIXED_PRECISION": "no"}
    if process.count == 1:
        environment |= {"LOCAL_RANK": "-1", "WORLD_SIZE": "1", "PMI_SIZE": "1"}
    with patch_environment(**environment):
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
