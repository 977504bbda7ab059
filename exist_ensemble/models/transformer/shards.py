"""What a frozen network makes of many texts, computed once and saved as it goes."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from exist_ensemble.cache import once
from exist_ensemble.models.transformer.tokens import Text
from exist_ensemble.processes import this_process
from exist_ensemble.progress import progress_bar

_SHARD = 1024  # texts that are computed and stored together, and so the most that a kill loses
_SHARE_OF_A_CARD = 0.125

Advance = Callable[[int], object]
"""Tells the progress bar that texts of so much length are done."""


def once_in_shards(
    folder: Path,
    texts: Sequence[Text],
    compute: Callable[[list[Text], Advance], torch.Tensor],
    description: str,
    device: torch.device | None = None,
) -> list[torch.Tensor]:
    """Each text's rows. `compute` gives one for each text, or else one for each of its tokens.

    They are put on the `device` if it is a card with room, and otherwise mapped from their files.
    """

    def write(rows: list[int], draft: Path) -> None:
        found = compute([texts[row] for row in rows], partial(bar.advance, progress))
        save_file({"rows": found.contiguous()}, draft)

    order = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
    shards = {
        folder / f"{start}.safetensors": order[start : start + _SHARD]
        for start in range(0, len(texts), _SHARD)
    }
    with progress_bar(this_process().is_main) as bar:
        progress, done = bar.add_task(description, total=sum(map(len, texts))), 0
        for path, rows in shards.items():  # leaving those that other workers are on
            once(path, partial(write, rows), wait=False)
            bar.update(progress, completed=(done := done + sum(len(texts[row]) for row in rows)))
        for path, rows in shards.items():
            once(path, partial(write, rows))
    place = _place_for(sum(path.stat().st_size for path in shards), device)
    found: dict[int, torch.Tensor] = {}
    for path, rows in shards.items():
        saved = load_file(path)["rows"].to(place)
        sizes = 1 if len(saved) == len(rows) else [len(texts[row]) for row in rows]
        found.update(zip(rows, saved.split(sizes), strict=True))
    return [found[row] for row in range(len(texts))]


def _place_for(size: int, device: torch.device | None) -> torch.device:
    if not device or device.type != "cuda":
        return torch.device("cpu")
    total = torch.cuda.get_device_properties(device).total_memory
    return device if size < _SHARE_OF_A_CARD * total else torch.device("cpu")
