"""Train the members of one backbone, on tokens and frozen layers that are computed once."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.models.fitted import Fitted, MemberSplit, TrainingData
from exist_ensemble.models.tokeniser import log_truncated
from exist_ensemble.models.transformer.adaptation import adapted
from exist_ensemble.models.transformer.backbone import Backbone, fresh_classifier
from exist_ensemble.models.transformer.devices import autocast, device_for, precision
from exist_ensemble.models.transformer.dropout import use_byte_dropout
from exist_ensemble.models.transformer.frozen import frozen_states
from exist_ensemble.models.transformer.layers import TrainableLayers
from exist_ensemble.models.transformer.storage import save_model
from exist_ensemble.models.transformer.tokens import outputs_for, pad, tokenise, tokeniser_of
from exist_ensemble.models.transformer.trainer import Examples, Settings, train_network
from exist_ensemble.models.windows import in_windows
from exist_ensemble.recipe import Recipe


class FineTuning:
    """Each member loads the backbone once, and the first lends its frozen layers to them all."""

    def __init__(self, spec: MemberSpec, recipe: Recipe, backbone: Backbone, data: TrainingData):
        self._recipe, self._data, self._device = recipe, data, device_for(recipe)
        self._backbone, self._cut = adapted(backbone, recipe, data), spec.options.cut
        tokeniser = tokeniser_of(self._backbone.tokenizer, recipe.windows)
        self._tokens, truncated = tokenise(tokeniser, [*data.texts.values()])
        log_truncated(spec.name, truncated * data.processes.is_main, tokeniser.limit)
        self._inputs: dict[int, torch.Tensor] = {}
        self._embeddings: nn.Module | None = None

    def fit(self, split: MemberSplit, checkpoints: Path) -> Fitted:
        member, targets = split.member, {**split.training, **split.validation}
        (model, write), device = self._classifier(member), self._device
        inputs = self._inputs = self._inputs or self._inputs_for(model)
        network = TrainableLayers(model, self._cut, member.head.sections)
        use_byte_dropout(network.model, device)
        _checkpoint_only_what_trains(network)

        def batch(rows: list[int]) -> dict[str, torch.Tensor]:
            labels = torch.from_numpy(np.array([targets[row] for row in rows]))
            return {**self._padded([inputs[row] for row in rows]), "labels": labels}

        lengths = {row: len(inputs[row]) for row in targets}
        examples = Examples(split.training, split.validation, lengths, batch)
        settings, processes = Settings.of(split), self._data.processes
        validation = train_network(network, examples, settings, checkpoints, processes, device)
        with autocast(device, precision(self._recipe)):
            logits = outputs_for(
                [inputs[row] for row in split.held_out],
                self._padded,
                lambda **batch: network.eval()(**batch)["logits"],
                device,
            )
        model.cpu()
        return Fitted(write, validation, member.head.probabilities(logits.numpy()))

    def _classifier(self, member: Member) -> tuple[PreTrainedModel, Callable[[Path], None]]:
        """A member before training, and what saves it afterwards."""
        model, tokenizer = fresh_classifier(self._backbone, member), self._backbone.tokenizer
        return model, partial(save_model, model, tokenizer, dtype=self._recipe.save_dtype)

    def _inputs_for(self, model: PreTrainedModel) -> dict[int, torch.Tensor]:
        inputs, backbone, cut = self._tokens, self._backbone, self._cut
        if cut and cut >= backbone.layers:  # it costs less to look these up again than to keep them
            embeddings = copy.deepcopy(model.base_model.get_submodule("embeddings"))
            self._embeddings = embeddings.eval().to(self._device)
        elif cut:
            folder = self._data.work / "frozen"
            inputs = frozen_states(backbone, lambda: model, cut, inputs, self._recipe, folder)
        return dict(zip(self._data.posts, inputs, strict=True))

    @torch.no_grad()
    def _padded(self, texts: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
        batch = padded_inputs(self._backbone, texts)
        if self._embeddings:
            batch["inputs"] = self._embeddings(input_ids=batch["inputs"].to(self._device))
        return batch


def padded_inputs(backbone: Backbone, texts: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
    """`TrainableLayers`' arguments for token ids, or for the frozen layers' states."""
    padding = 0 if texts[0].is_floating_point() else backbone.tokenizer.pad_token_id
    windows, weights = in_windows(texts, backbone.tokenizer.model_max_length)
    batch = dict(zip(("inputs", "attention_mask"), pad(windows, padding), strict=True))
    if len(windows) > len(texts):
        batch["window_weights"] = torch.from_numpy(weights)
    return batch


def _checkpoint_only_what_trains(network: nn.Module) -> None:
    """The rest may be gigabytes, and the backbone has it."""
    named = network.named_parameters(remove_duplicate=False)
    frozen = {name for name, weight in named if not weight.requires_grad}

    def leave_out(_: nn.Module, weights: dict[str, Any], *__: object) -> None:
        for name in frozen:
            del weights[name]

    def excuse(_: nn.Module, keys: Any) -> None:
        keys.missing_keys[:] = [name for name in keys.missing_keys if name not in frozen]

    network.register_state_dict_post_hook(leave_out)
    network.register_load_state_dict_post_hook(excuse)
