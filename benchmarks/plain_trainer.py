"""The baseline: fine-tuning with dynamic padding and the Trainer's defaults (fp32, batch 8).

The kernels that transformers would download for a GPU are off, so that it needs no network.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from datasets import Dataset
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from exist_ensemble.data.labelled import Row
from exist_ensemble.models.fitted import MemberSplit

BATCH_SIZE = TrainingArguments.per_device_train_batch_size


@dataclass(frozen=True)
class Timing:
    step_ends: list[float]
    validation_seconds: float


class _Clock(TrainerCallback):
    def __init__(self) -> None:
        self.step_ends: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.step_ends.append(time.perf_counter())


def train_plainly(rows: Sequence[Row], split: MemberSplit, **length: Any) -> Timing:
    """Load, train for `length` (epochs or steps), validate once and save."""
    backbone = split.member.spec.backbone
    tokenizer = AutoTokenizer.from_pretrained(backbone)
    model = AutoModelForSequenceClassification.from_pretrained(
        backbone, num_labels=len(split.member.head.classes), use_kernels=False
    )

    def dataset(targets: Mapping[int, int]) -> Dataset:
        tokens = tokenizer([rows[row].text for row in targets], truncation=True)
        return Dataset.from_dict({**tokens, "label": list(targets.values())})

    clock = _Clock()
    with TemporaryDirectory() as folder:
        trainer = Trainer(
            model=model,
            args=TrainingArguments(folder, save_strategy="no", disable_tqdm=True, **length),
            train_dataset=dataset(split.training),
            processing_class=tokenizer,
            callbacks=[clock],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        validation = trainer.evaluate(dataset(split.validation))
        trainer.save_model()
    return Timing(clock.step_ends, validation["eval_runtime"])
