"""The frozen layers' output, computed once for all the members that stand on them."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from transformers import PreTrainedModel

from exist_ensemble.cache import named_by
from exist_ensemble.models.batches import TOKENS_PER_BATCH, inference_batches
from exist_ensemble.models.transformer.backbone import Backbone
from exist_ensemble.models.transformer.devices import autocast, device_for, precision
from exist_ensemble.models.transformer.int8 import quantise
from exist_ensemble.models.transformer.layers import FrozenLayers
from exist_ensemble.models.transformer.shards import Advance, once_in_shards
from exist_ensemble.models.transformer.tokens import pad
from exist_ensemble.models.windows import in_windows
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe


def frozen_states(
    backbone: Backbone,
    model: Callable[[], PreTrainedModel],
    layers: int,
    texts: Sequence[torch.Tensor],
    recipe: Recipe,
    folder: Path,
) -> list[torch.Tensor]:
    """Each text's states below the top `layers`. `model` is called if the `folder` lacks them."""
    tokenizer, dtype, device = backbone.tokenizer, precision(recipe), device_for(recipe)
    is_int8 = recipe.int8_frozen_layers and device.type == "cpu" and dtype == torch.float32

    @functools.cache
    def network() -> FrozenLayers:
        log.info(f"Computing the frozen layers for {len(texts):,} texts.")
        frozen = FrozenLayers(model(), layers)
        if is_int8:
            quantise(frozen)
        return frozen.to(device)

    def compute(own: list[torch.Tensor], advance: Advance) -> torch.Tensor:
        windows, _ = in_windows(own, tokenizer.model_max_length)
        return hidden_states(network(), windows, tokenizer.pad_token_id, dtype, advance)

    frozen = backbone.fingerprint, backbone.options, layers, "int8" if is_int8 else str(dtype)
    folder = named_by(folder, frozen, [ids.tolist() for ids in texts])
    states = once_in_shards(folder, texts, compute, "frozen layers", device)
    if network.cache_info().currsize:
        network().cpu()  # its weights are the model's, which outlives it
    return states


@torch.no_grad()
def hidden_states(
    frozen: FrozenLayers,
    tokens: Sequence[torch.Tensor],
    pad_id: int,
    dtype: torch.dtype,
    advance: Advance = lambda _: None,
) -> torch.Tensor:
    """End to end. `advance` is told how many tokens each batch had."""
    device, lengths = frozen.encoder.device, [len(text) for text in tokens]
    states: dict[int, torch.Tensor] = {}
    with autocast(device, dtype):
        for rows in inference_batches(tokens, TOKENS_PER_BATCH[device.type]):
            ids, mask = pad([tokens[row] for row in rows], pad_id)
            outputs = frozen(ids.to(device), mask.to(device)).to(dtype)
            states |= {row: own[: lengths[row]] for row, own in zip(rows, outputs, strict=True)}
            advance(sum(lengths[row] for row in rows))
    return torch.cat([states[row] for row in range(len(tokens))]).cpu()
