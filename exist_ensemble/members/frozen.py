"""The frozen layers' output, computed once for all the members that stand on them."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from transformers import PreTrainedTokenizerBase

from exist_ensemble.members.backbone import Backbone
from exist_ensemble.members.batches import TOKENS_PER_BATCH, inference_batches
from exist_ensemble.members.cache import once
from exist_ensemble.members.devices import autocast, this_process
from exist_ensemble.members.layers import Lower
from exist_ensemble.members.storage import load_encoder
from exist_ensemble.members.tokens import pad
from exist_ensemble.progress import log, progress_bar


def frozen_states(
    backbone: Backbone,
    trained_layers: int,
    tokens: Sequence[torch.Tensor],
    dtype: torch.dtype,
    cache: Path,
) -> torch.Tensor:
    """The texts' states, end to end. `cache` carries them to other processes and later commands."""

    def write(draft: Path) -> None:
        log.info(f"Computing the frozen layers for {len(tokens):,} texts.")
        process = this_process()
        lower = Lower(load_encoder(backbone.source, **backbone.options), trained_layers).to(
            process.device
        )
        states = hidden_states(lower, tokens, backbone.tokenizer, dtype, shown=process.is_main)
        save_file({"states": states}, draft)

    return load_file(once(cache, write))["states"]


@torch.no_grad()
def hidden_states(
    lower: Lower,
    tokens: Sequence[torch.Tensor],
    tokenizer: PreTrainedTokenizerBase,
    dtype: torch.dtype,
    shown: bool = True,
) -> torch.Tensor:
    device, lengths = lower.encoder.device, [len(text) for text in tokens]
    states = torch.empty(sum(lengths), lower.encoder.config.hidden_size, dtype=dtype)
    slots = states.split(lengths)
    batches = list(inference_batches(tokens, TOKENS_PER_BATCH[device.type]))
    with progress_bar(shown) as bar, autocast(device, dtype):
        for rows in bar.track(batches, description="frozen layers"):
            ids, mask = pad([tokens[row] for row in rows], tokenizer.pad_token_id)
            outputs = lower(ids.to(device), mask.to(device)).cpu()
            for row, output in zip(rows, outputs, strict=True):
                slots[row].copy_(output[: lengths[row]])
    return states
