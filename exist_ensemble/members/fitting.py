"""Train one member of the ensemble, and save it as a standard Hugging Face folder."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from exist_ensemble.members.backbone import Backbone, fresh_classifier
from exist_ensemble.members.devices import Process, autocast, precision
from exist_ensemble.members.dropout import use_byte_dropout
from exist_ensemble.members.layers import Upper
from exist_ensemble.members.member import Fitted, Lesson, save_held_out
from exist_ensemble.members.metric import compute_metrics
from exist_ensemble.members.storage import save_model
from exist_ensemble.members.tokens import outputs_for, pad
from exist_ensemble.members.trainer import Examples, train_network
from exist_ensemble.recipe import Recipe


def fit(
    recipe: Recipe,
    backbone: Backbone,
    inputs: Mapping[int, torch.Tensor],
    lesson: Lesson,
    checkpoints: Path,
    process: Process,
) -> Fitted:
    member, targets = lesson.member, {**lesson.training, **lesson.validation}
    model = fresh_classifier(backbone, member)
    network = Upper(model, member.base.trained_layers, member.head.sections)
    if process.device.type == "cpu":
        use_byte_dropout(network.model)

    def batch(rows: list[int]) -> dict[str, torch.Tensor]:
        labels = torch.from_numpy(np.array([targets[row] for row in rows]))
        return {**padded_inputs(backbone, [inputs[row] for row in rows]), "labels": labels}

    lengths = {row: len(inputs[row]) for row in targets}
    validation = train_network(
        network,
        Examples(
            lesson.training,
            lesson.validation,
            lengths,
            batch,
            partial(compute_metrics, member.head),
        ),
        member.training,
        name=member.path,
        seed=member.seed,
        keep=member.training.metric_for_best_model,
        checkpoints=checkpoints,
        process=process,
    )

    def write(folder: Path) -> None:
        save_model(model, backbone.tokenizer, folder, recipe.save_dtype)
        with autocast(process.device, precision(process.device, recipe.allows_bf16)):
            logits = outputs_for(
                [inputs[row] for row in lesson.held_out],
                partial(padded_inputs, backbone),
                lambda **batch: network.eval()(**batch)["logits"],
                process.device,
            )
        save_held_out(folder, lesson.held_out, member.head.probabilities(logits.numpy()))

    return Fitted(write, validation)


def padded_inputs(backbone: Backbone, texts: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
    """`Upper`'s arguments for token ids, or for the frozen layers' states."""
    inputs, mask = pad(
        texts, 0 if texts[0].is_floating_point() else backbone.tokenizer.pad_token_id
    )
    return {"inputs": inputs, "attention_mask": mask}
