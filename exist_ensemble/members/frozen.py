"""The frozen layers' output for a language, computed once for all of its members."""

from collections.abc import Sequence
from pathlib import Path

import torch
from filelock import FileLock
from safetensors.torch import load_file, save_file

from exist_ensemble.files import drafting
from exist_ensemble.members.backbone import Backbone, load_classifier
from exist_ensemble.members.batches import inference_batches, pad
from exist_ensemble.members.devices import autocast, this_process
from exist_ensemble.members.layers import Lower
from exist_ensemble.progress import log, progress_bar


def frozen_states(
    backbone: Backbone,
    trained_layers: int,
    tokens: Sequence[torch.Tensor],
    dtype: torch.dtype,
    cache: Path,
) -> Sequence[torch.Tensor]:
    """Each text's hidden states. `cache` carries them to other processes and later commands."""
    cache.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(cache.with_suffix(".lock")):
        if not cache.exists():
            log.info(f"{cache.stem}: computing the frozen layers for {len(tokens):,} texts.")
            states = _compute(
                backbone, trained_layers, tokens, dtype, f"{cache.stem} frozen layers"
            )
            with drafting(cache) as draft:
                save_file({"states": states}, draft)
    return torch.split(load_file(cache)["states"], [len(text) for text in tokens])


@torch.no_grad()
def _compute(
    backbone: Backbone,
    trained_layers: int,
    tokens: Sequence[torch.Tensor],
    dtype: torch.dtype,
    title: str,
) -> torch.Tensor:
    process = this_process()
    model, _ = load_classifier(backbone.source)
    lower = Lower(model, trained_layers).to(process.device)
    lengths = [len(text) for text in tokens]
    states = torch.empty(sum(lengths), model.config.hidden_size, dtype=dtype)
    slots = states.split(lengths)
    batches = list(inference_batches(tokens, process.device))
    with progress_bar(process.is_main) as bar, autocast(process.device, dtype):
        for rows in bar.track(batches, description=title):
            ids, mask = pad([tokens[row] for row in rows], backbone.tokenizer.pad_token_id)
            outputs = lower(ids.to(process.device), mask.to(process.device)).cpu()
            for row, output in zip(rows, outputs, strict=True):
                slots[row].copy_(output[: lengths[row]])
    return states
