"""Train the members of one backbone, on tokens and frozen layers that are computed once."""

from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset

from exist_ensemble.cache import once
from exist_ensemble.data.posts import content_hash
from exist_ensemble.ensemble.member import MemberSpec
from exist_ensemble.models.fitted import Fit, Fitted, MemberSplit, TrainingData
from exist_ensemble.models.tokeniser import Tokeniser, log_truncated
from exist_ensemble.models.transformer.adaptation import adapted
from exist_ensemble.models.transformer.backbone import Backbone, fresh_classifier
from exist_ensemble.models.transformer.devices import autocast, device_for, precision
from exist_ensemble.models.transformer.dropout import use_byte_dropout
from exist_ensemble.models.transformer.frozen import frozen_states
from exist_ensemble.models.transformer.layers import TrainableLayers
from exist_ensemble.models.transformer.storage import load_encoder, save_model
from exist_ensemble.models.transformer.tokens import outputs_for, pad, tokeniser_of
from exist_ensemble.models.transformer.trainer import Examples, Settings, train_network
from exist_ensemble.models.windows import in_windows
from exist_ensemble.recipe import Recipe


def prepare(spec: MemberSpec, recipe: Recipe, backbone: Backbone, data: TrainingData) -> Fit:
    backbone, device = adapted(backbone, spec, recipe, data), device_for(recipe)
    tokeniser = tokeniser_of(backbone.tokenizer, recipe.windows)
    tokenised = partial(_tokenise, tokeniser, list(data.texts.values()))
    saved = once(data.work / "tokens" / f"{spec.name}.arrow", tokenised)
    table = Dataset.from_file(str(saved), in_memory=True)
    if data.processes.is_main:
        log_truncated(spec.name, sum(table["truncated"]), tokeniser.limit)
    texts = [torch.tensor(ids) for ids in table[:]["input_ids"]]
    padded: Callable[..., dict[str, torch.Tensor]] = partial(padded_inputs, backbone)
    if spec.trained_layers and spec.trained_layers >= backbone.layers:
        padded = _with_embeddings(padded, backbone, device)
    elif spec.trained_layers:
        layers = backbone.folder, backbone.options, spec.trained_layers
        key = content_hash(*layers, table[:]["input_ids"])
        cache = data.work / "frozen" / key[:16]  # so members on the same layers and texts share it
        texts = frozen_states(backbone, spec.trained_layers, texts, recipe, cache)
    inputs = dict(zip(data.texts, texts, strict=True))

    def fit(split: MemberSplit, checkpoints: Path) -> Fitted:
        member, targets = split.member, {**split.training, **split.validation}
        model = fresh_classifier(backbone, member)
        network = TrainableLayers(model, spec.trained_layers, member.head.sections)
        use_byte_dropout(network.model, device)

        def batch(rows: list[int]) -> dict[str, torch.Tensor]:
            labels = torch.from_numpy(np.array([targets[row] for row in rows]))
            return {**padded([inputs[row] for row in rows]), "labels": labels}

        lengths = {row: len(inputs[row]) for row in targets}
        examples = Examples(split.training, split.validation, lengths, batch)
        settings = Settings.of(split)
        validation = train_network(network, examples, settings, checkpoints, data.processes, device)
        with autocast(device, precision(recipe)):
            logits = outputs_for(
                [inputs[row] for row in split.held_out],
                padded,
                lambda **batch: network.eval()(**batch)["logits"],
                device,
            )
        write = partial(save_model, model.cpu(), backbone.tokenizer, dtype=recipe.save_dtype)
        return Fitted(write, validation, member.head.probabilities(logits.numpy()))

    return fit


def padded_inputs(backbone: Backbone, texts: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
    """`TrainableLayers`' arguments for token ids, or for the frozen layers' states."""
    padding = 0 if texts[0].is_floating_point() else backbone.tokenizer.pad_token_id
    windows, weights = in_windows(texts, backbone.tokenizer.model_max_length)
    batch = dict(zip(("inputs", "attention_mask"), pad(windows, padding), strict=True))
    if len(windows) > len(texts):
        batch["window_weights"] = torch.from_numpy(weights)
    return batch


def _with_embeddings(
    padded: Callable[..., dict[str, torch.Tensor]], backbone: Backbone, device: torch.device
) -> Callable[..., dict[str, torch.Tensor]]:
    """Where nothing else is frozen, it costs less to look the states up again than to keep them."""
    encoder = load_encoder(backbone.folder, **backbone.options)
    embeddings = encoder.get_submodule("embeddings").to(device)

    @torch.no_grad()
    def embedded(texts: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
        batch = padded(texts)
        return batch | {"inputs": embeddings(input_ids=batch["inputs"].to(device))}

    return embedded


def _tokenise(tokeniser: Tokeniser, texts: list[str], path: Path) -> None:
    def columns(batch: list[str]) -> dict[str, list[object]]:
        ids, cut = zip(*tokeniser.encode(batch), strict=True)
        return {"input_ids": list(ids), "truncated": list(cut)}

    with redirect_stderr(StringIO()):  # its progress bar
        Dataset.from_dict({"text": texts}).map(
            columns,
            batched=True,
            input_columns="text",
            remove_columns="text",
            cache_file_name=str(path),
            new_fingerprint="tokens",  # hashing the tokeniser would take longer than using it
        )
