"""Train one member, and save it as a standard Hugging Face folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from exist_ensemble.members.backbone import Backbone, fresh_classifier
from exist_ensemble.members.devices import Process, this_process
from exist_ensemble.members.dropout import use_byte_dropout
from exist_ensemble.members.epochs import BestEpoch, history
from exist_ensemble.members.layers import Upper
from exist_ensemble.members.member import VALIDATION_FILE, Lesson, Validation
from exist_ensemble.members.monitor import Monitor
from exist_ensemble.members.trainer import MemberTrainer, training_arguments
from exist_ensemble.progress import progress_bar
from exist_ensemble.recipe import Recipe


@dataclass(frozen=True)
class Fitted:
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    validation: Validation

    def save(self, folder: Path, dtype: str) -> None:
        """The config says fp32 whatever `dtype` the file holds, so loaders compute in fp32.

        `save_pretrained` is of no use here: under a launch it writes on the main process only.
        """
        folder.mkdir()
        self.model.config.architectures = [type(self.model).__name__]
        self.model.config.to_json_file(folder / "config.json")
        weights = {
            name: value.to("cpu", getattr(torch, dtype) if value.is_floating_point() else None)
            for name, value in self.model.state_dict().items()
        }
        save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
        self.tokenizer.save_pretrained(folder)
        (folder / VALIDATION_FILE).write_text(self.validation.model_dump_json(indent=2) + "\n")


def fit(
    lesson: Lesson,
    recipe: Recipe,
    backbone: Backbone,
    inputs: Sequence[torch.Tensor],
    checkpoints: Path,
    process: Process,
) -> Fitted:
    """Train to the end, from the last whole checkpoint if there is one, and keep the best epoch."""
    member = lesson.member
    training = recipe.tasks[member.task.name].training
    model = fresh_classifier(backbone, member)
    network = Upper(model, recipe.trained_layers)
    if process.device.type == "cpu":
        use_byte_dropout(network.model)
    # The number of processes sets the steps in an epoch, so another number starts afresh.
    folder = checkpoints / f"processes-{process.count}"
    epochs = BestEpoch(network, training.metric_for_best_model, folder, process)
    with (
        training_arguments(training, member.seed, folder, process) as arguments,
        progress_bar(this_process().is_main) as bar,
    ):
        padding = 0 if recipe.trained_layers else backbone.tokenizer.pad_token_id
        callbacks = [Monitor(member.path, bar), epochs]
        trainer = MemberTrainer(network, arguments, lesson, inputs, padding, callbacks)
        trainer.train(
            resume_from_checkpoint=str(epochs.resume_from) if epochs.resume_from else None
        )
    network.load_state_dict(epochs.weights)
    validation = Validation(
        **epochs.best(trainer.state).model_dump(),
        training_rows=len(lesson.training),
        validation_rows=len(lesson.validation),
        history=tuple(history(trainer.state)),
    )
    return Fitted(model, backbone.tokenizer, validation)
