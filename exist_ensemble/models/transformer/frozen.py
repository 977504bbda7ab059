"""The frozen layers' output, computed once for all the members that stand on them."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from exist_ensemble.cache import once
from exist_ensemble.models.batches import TOKENS_PER_BATCH, inference_batches
from exist_ensemble.models.transformer.backbone import Backbone
from exist_ensemble.models.transformer.devices import autocast, device_for, precision
from exist_ensemble.models.transformer.int8 import quantise
from exist_ensemble.models.transformer.layers import FrozenLayers
from exist_ensemble.models.transformer.storage import load_encoder
from exist_ensemble.models.transformer.tokens import pad
from exist_ensemble.models.windows import in_windows
from exist_ensemble.processes import this_process
from exist_ensemble.progress import log, progress_bar
from exist_ensemble.recipe import Recipe

_SHARD = 1024  # texts that are computed and stored together, and so the most that a kill loses
_SHARE_OF_A_CARD = 0.125


def frozen_states(
    backbone: Backbone, layers: int, texts: Sequence[torch.Tensor], recipe: Recipe, cache: Path
) -> list[torch.Tensor]:
    """Each text's states below the top `layers`. The folder `cache` keeps them."""
    tokenizer, dtype = backbone.tokenizer, precision(recipe)

    @functools.cache
    def network() -> FrozenLayers:
        log.info(f"Computing the frozen layers for {len(texts):,} texts.")
        frozen = FrozenLayers(load_encoder(backbone.folder, **backbone.options), layers)
        if uses_int8(recipe):
            quantise(frozen)
        return frozen.to(device_for(recipe))

    def write(rows: list[int], draft: Path) -> None:
        windows, _ = in_windows([texts[row] for row in rows], tokenizer.model_max_length)
        advance = functools.partial(bar.advance, progress)
        states = hidden_states(network(), windows, tokenizer.pad_token_id, dtype, advance)
        save_file({"states": states}, draft)

    order = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
    shards = {
        cache / f"{start}.safetensors": order[start : start + _SHARD]
        for start in range(0, len(texts), _SHARD)
    }
    with progress_bar(this_process().is_main) as bar:
        progress, done = bar.add_task("frozen layers", total=sum(map(len, texts))), 0
        for path, rows in shards.items():  # leaving those that other workers are on
            once(path, functools.partial(write, rows), wait=False)
            bar.update(progress, completed=(done := done + sum(len(texts[row]) for row in rows)))
        for path, rows in shards.items():
            once(path, functools.partial(write, rows))
    network.cache_clear()
    device = _place_for(sum(path.stat().st_size for path in shards), device_for(recipe))
    found: dict[int, torch.Tensor] = {}
    for path, rows in shards.items():
        states = load_file(path)["states"].to(device).split([len(texts[row]) for row in rows])
        found.update(zip(rows, states, strict=True))
    return [found[row] for row in range(len(texts))]


def _place_for(size: int, device: torch.device) -> torch.device:
    """States stay on a card that has room. Otherwise they are mapped from their files."""
    total = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
    return device if size < _SHARE_OF_A_CARD * total else torch.device("cpu")


def uses_int8(recipe: Recipe) -> bool:
    is_slow = device_for(recipe).type == "cpu" and precision(recipe) == torch.float32
    return recipe.int8_frozen_layers and is_slow


@torch.no_grad()
def hidden_states(
    frozen: FrozenLayers,
    tokens: Sequence[torch.Tensor],
    pad_id: int,
    dtype: torch.dtype,
    advance: Callable[[int], object] = lambda _: None,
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
