"""Train one single-label member, and save it as a standard Hugging Face folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from exist_ensemble.members.backbone import Backbone, fresh_classifier
from exist_ensemble.members.batches import pad
from exist_ensemble.members.devices import Process
from exist_ensemble.members.dropout import use_byte_dropout
from exist_ensemble.members.layers import Upper
from exist_ensemble.members.member import VALIDATION_FILE, Lesson, Validation
from exist_ensemble.members.metric import compute_metrics
from exist_ensemble.members.storage import save_model
from exist_ensemble.members.trainer import Examples, train_network
from exist_ensemble.recipe import Recipe


@dataclass(frozen=True)
class Fitted:
    write: Callable[[Path], None]
    """Creates a folder with all of the member's files but its validation scores."""
    validation: Validation

    def save(self, folder: Path) -> None:
        self.write(folder)
        (folder / VALIDATION_FILE).write_text(self.validation.model_dump_json(indent=2) + "\n")


def fit(
    recipe: Recipe,
    backbone: Backbone,
    inputs: Sequence[torch.Tensor],
    lesson: Lesson,
    checkpoints: Path,
    process: Process,
) -> Fitted:
    member, targets = lesson.member, {**lesson.training, **lesson.validation}
    training = recipe.tasks[member.task.name].training
    model = fresh_classifier(backbone, member)
    network = Upper(model, recipe.trained_layers)
    if process.device.type == "cpu":
        use_byte_dropout(network.model)

    def batch(rows: list[int]) -> dict[str, torch.Tensor]:
        labels = torch.tensor([targets[row] for row in rows])
        return {**padded_inputs(backbone, [inputs[row] for row in rows]), "labels": labels}

    validation = train_network(
        network,
        Examples(lesson.training, lesson.validation, [*map(len, inputs)], batch, compute_metrics),
        training,
        name=member.path,
        seed=member.seed,
        keep=training.metric_for_best_model,
        checkpoints=checkpoints,
        process=process,
    )
    write = partial(save_model, model, backbone.tokenizer, dtype=recipe.save_dtype)
    return Fitted(write, validation)


def padded_inputs(backbone: Backbone, texts: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
    """`Upper`'s arguments for token ids, or for the frozen layers' states."""
    inputs, mask = pad(
        texts, 0 if texts[0].is_floating_point() else backbone.tokenizer.pad_token_id
    )
    return {"inputs": inputs, "attention_mask": mask}
