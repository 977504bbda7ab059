"""Saved hierarchical members, loaded to give probabilities."""

import filecmp
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from accelerate.utils import send_to_device
from numpy.typing import NDArray
from safetensors.torch import load_file

from exist_ensemble.finegrained.glove import load_glove
from exist_ensemble.finegrained.hierarchy import hierarchical_classifier
from exist_ensemble.finegrained.sentences import (
    Features,
    SentenceReader,
    Sentences,
    sentence_tokens,
    with_states,
)
from exist_ensemble.members.devices import autocast, precision
from exist_ensemble.members.frozen import hidden_states
from exist_ensemble.members.layers import Lower
from exist_ensemble.members.member import ENCODER_FOLDER, HIERARCHY_FILE, Member, opening
from exist_ensemble.members.storage import load_encoder, load_tokenizer
from exist_ensemble.recipe import Hierarchy, Recipe


class HierarchicalPanel:
    """Answers as `Panel` does. The members' frozen encoder is held and run once."""

    def __init__(
        self,
        run: Path,
        members: Sequence[Member],
        recipe: Recipe,
        settings: Hierarchy,
        device: torch.device,
    ) -> None:
        self._device, self._dtype = device, precision(device, recipe.allows_bf16)
        first, weights = run / members[0].path, Path(ENCODER_FOLDER, "model.safetensors")
        with opening(first):
            self._tokenizer = load_tokenizer(str(first / ENCODER_FOLDER))
            encoder = load_encoder(str(first / ENCODER_FOLDER))
            glove = load_glove(first) if settings.glove_file else None
        self._reader = SentenceReader(settings, self._tokenizer, encoder, glove)
        self.prepare, self.limit = self._reader.prepare, self._reader.limit
        self._lower = Lower(encoder, 0).to(device)
        self._models = []
        for member in members:
            folder = run / member.path
            model = hierarchical_classifier(settings, self._reader.sizes, len(member.task.classes))
            with opening(folder):
                model.load_state_dict(load_file(folder / HIERARCHY_FILE))
                if not filecmp.cmp(first / weights, folder / weights):
                    raise ValueError("its encoder differs from that of the first member.")
            self._models.append(model.eval().to(device))

    def encode(self, posts: Sequence[Sentences]) -> list[Features]:
        tokens = sentence_tokens(posts)
        states = hidden_states(self._lower, tokens, self._tokenizer, self._dtype, shown=False)
        return with_states(posts, states)

    @torch.no_grad()
    def probabilities(
        self, posts: Sequence[Features], task: str, rows: NDArray[np.intp]
    ) -> NDArray[np.float64]:
        """Members x `rows` of the posts x labels."""
        batch = send_to_device(self._reader.batch([posts[row] for row in rows]), self._device)
        with autocast(self._device, self._dtype):
            logits = torch.stack([m["head"](m["encoder"](**batch)) for m in self._models])
        return logits.cpu().double().sigmoid().numpy()
