"""Normalised texts to token ids, with neither torch nor transformers."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from exist_ensemble.progress import log

Ids = list[int]

TOKENISER_FILES = ("tokenizer.json", "tokenizer_config.json")
_SYMBOL_RUN = re.compile(r"([^\w\s\x00-\x7f])\1*")
# Joiners, variation selectors and the keycap only modify the emoji before them.
_MODIFIERS = "\u200d\ufe0e\ufe0f\u20e3"


class Tokeniser:
    def __init__(
        self,
        core: Tokenizer,
        length: int,
        side: str,
        padding: str,
        unknown: str | None,
        windows: int = 1,
    ) -> None:
        """Texts are cut to `windows` of `length` tokens, at their `side`.

        A text's windows lie end to end, each with its special tokens. Only the last is shorter.
        """
        self._core, self._encode_batch = _unlimited(core)
        marked = self._core.encode("a").ids
        bare = self._core.encode("a", add_special_tokens=False).ids
        self._before = marked.index(bare[0])
        self._after = len(marked) - len(bare) - self._before
        self._side, self._windows, self.length = side, windows, length
        self.limit = f"{windows} windows of " * (windows > 1) + f"{length} tokens"
        self._padding: int = self._core.token_to_id(padding)
        self._unknown = unknown and self._core.token_to_id(unknown)
        self._spelling = lru_cache(4096)(self._spell)

    @classmethod
    def load(cls, folder: Path, windows: int = 1) -> "Tokeniser":
        core, config = (folder / name for name in TOKENISER_FILES)
        settings = json.loads(config.read_bytes())
        return cls(
            Tokenizer.from_file(str(core)),
            settings["model_max_length"],
            settings.get("truncation_side", "right"),
            settings["pad_token"],
            settings.get("unk_token"),
            windows,
        )

    def encode(self, texts: Sequence[str]) -> list[tuple[Ids, bool]]:
        """Each text's ids, and whether it was cut."""
        encodings = self._encode_batch([self.spell_emoji(text) for text in texts])
        return [self._in_windows(each.ids) for each in encodings]

    def tokenise(self, texts: Sequence[str]) -> tuple[list[Ids], list[int]]:
        """Each text's ids, and the places of the texts that were cut."""
        encoded = self.encode(texts)
        return [ids for ids, _ in encoded], [n for n, (_, cut) in enumerate(encoded) if cut]

    def padded(
        self, texts: Sequence[Ids], step: int = 1
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The ids padded to the longest text, rounded up to `step`, and their attention mask."""
        lengths = np.array([len(ids) for ids in texts])
        longest = max(lengths.max(), min(-(-lengths.max() // step) * step, self.length))
        mask = np.arange(longest) < lengths[:, None]
        padded = np.full(mask.shape, self._padding, np.int64)
        padded[mask] = np.concatenate(texts)
        return padded, mask.astype(np.int64)

    def _in_windows(self, ids: Ids) -> tuple[Ids, bool]:
        if len(ids) <= self.length:
            return ids or [self._padding], False  # a decoder may add no special tokens
        end, size = len(ids) - self._after, self.length - self._before - self._after
        first, body, last = ids[: self._before], ids[self._before : end], ids[end:]
        most = self._windows * size
        kept = body[-most:] if self._side == "left" else body[:most]
        windows = (first + kept[start : start + size] + last for start in range(0, len(kept), size))
        return [token for window in windows for token in window], len(body) > most

    def spell_emoji(self, text: str) -> str:
        """Replace each emoji that the vocabulary lacks with its Unicode name."""

        def replace(run: re.Match[str]) -> str:
            name = self._spelling(run[1])
            return run[0] if name is None else name

        return _SYMBOL_RUN.sub(replace, text)

    def _spell(self, symbol: str) -> str | None:
        if self._unknown not in self._core.encode(symbol, add_special_tokens=False).ids:
            return None
        if symbol in _MODIFIERS:
            return ""
        if unicodedata.category(symbol) in ("So", "Sk", "Cn"):  # Cn: newer than Python's tables
            return f" {unicodedata.name(symbol, 'emoji').lower()} "
        return None


def _unlimited(core: Any) -> tuple[Any, Callable[[list[str]], list[Encoding]]]:
    """What encodes with no padding or truncation, and its quickest method for many texts."""
    if hasattr(core, "compile"):  # tokenizers 1, which only an install without transformers gets
        core.padding = core.truncation = None
        return (compiled := core.compile()), compiled.encode_batch
    core.no_padding()
    core.no_truncation()
    return core, core.encode_batch_fast


def log_truncated(name: str, count: int, limit: str) -> None:
    if count:
        log.warning(
            f"{name}: {count} {'text was' if count == 1 else 'texts were'} truncated to the "
            f"limit of {limit}."
        )
