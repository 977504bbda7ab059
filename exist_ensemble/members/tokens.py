"""Normalised texts to token ids."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import torch
from transformers import PreTrainedTokenizerBase

from exist_ensemble.progress import log

_SYMBOL_RUN = re.compile(r"([^\w\s\x00-\x7f])\1*")
# Joiners, variation selectors and the keycap only modify the emoji before them.
_MODIFIERS = "\u200d\ufe0e\ufe0f\u20e3"


def tokenise(
    tokenizer: PreTrainedTokenizerBase, texts: Sequence[str]
) -> tuple[list[torch.Tensor], int]:
    """Each text's ids, cut to the tokenizer's limit, and how many texts were cut."""
    batch = tokenizer(spell_emoji(tokenizer, texts), truncation=True, return_attention_mask=False)
    truncated = sum(bool(encoding.overflowing) for encoding in batch.encodings or ())
    return [torch.tensor(ids, dtype=torch.long) for ids in batch["input_ids"]], truncated


def token_limit(tokenizer: PreTrainedTokenizerBase) -> str:
    return f"{tokenizer.model_max_length} tokens"


def log_truncated(name: str, count: int, limit: str) -> None:
    if count:
        log.warning(
            f"{name}: {count} {'text was' if count == 1 else 'texts were'} truncated to the "
            f"limit of {limit}."
        )


def spell_emoji(tokenizer: PreTrainedTokenizerBase, texts: Sequence[str]) -> list[str]:
    """Replace each emoji that the tokenizer does not know with its Unicode name."""

    @cache
    def spelling(symbol: str) -> str | None:
        if tokenizer.unk_token_id not in tokenizer.encode(symbol, add_special_tokens=False):
            return None
        if symbol in _MODIFIERS:
            return ""
        if unicodedata.category(symbol) in ("So", "Sk", "Cn"):  # Cn: newer than Python's tables
            return f" {unicodedata.name(symbol, 'emoji').lower()} "
        return None

    def replace(run: re.Match[str]) -> str:
        name = spelling(run[1])
        return run[0] if name is None else name

    return [_SYMBOL_RUN.sub(replace, text) for text in texts]
