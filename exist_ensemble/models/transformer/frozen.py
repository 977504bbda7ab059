"""The frozen layers' output, computed once for all the members that stand on them."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from exist_ensemble.cache import once
from exist_ensemble.models.batches import TOKENS_PER_BATCH, inference_batches
from exist_ensemble.models.transformer.backbone import Backbone
from exist_ensemble.models.transformer.devices import autocast, device_for, precision
from exist_ensemble.models.transformer.layers import FrozenLayers
from exist_ensemble.models.transformer.storage import load_encoder
from exist_ensemble.models.transformer.tokens import pad
from exist_ensemble.processes import this_process
from exist_ensemble.progress import log, progress_bar
from exist_ensemble.recipe import Recipe


def frozen_states(
    backbone: Backbone, layers: int, tokens: Sequence[torch.Tensor], recipe: Recipe, cache: Path
) -> torch.Tensor:
    """The states below the top `layers`, end to end. `cache` carries them to other commands."""

    def write(draft: Path) -> None:
        log.info(f"Computing the frozen layers for {len(tokens):,} texts.")
        frozen = FrozenLayers(load_encoder(backbone.folder, **backbone.options), layers)
        frozen.to(device_for(recipe))
        padding, shown = backbone.tokenizer.pad_token_id, this_process().is_main
        save_file(
            {"states": hidden_states(frozen, tokens, padding, precision(recipe), shown)}, draft
        )

    return load_file(once(cache, write))["states"]


@torch.no_grad()
def hidden_states(
    frozen: FrozenLayers,
    tokens: Sequence[torch.Tensor],
    pad_id: int,
    dtype: torch.dtype,
    shown: bool,
) -> torch.Tensor:
    device, lengths = frozen.encoder.device, [len(text) for text in tokens]
    states = torch.empty(sum(lengths), frozen.encoder.config.hidden_size, dtype=dtype)
    slots = states.split(lengths)
    batches = list(inference_batches(tokens, TOKENS_PER_BATCH[device.type]))
    with progress_bar(shown) as bar, autocast(device, dtype):
        for rows in bar.track(batches, description="frozen layers"):
            ids, mask = pad([tokens[row] for row in rows], pad_id)
            outputs = frozen(ids.to(device), mask.to(device)).cpu()
            for row, output in zip(rows, outputs, strict=True):
                slots[row].copy_(output[: lengths[row]])
    return states
