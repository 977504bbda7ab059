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
from exist_ensemble.members.devices import as_memory_error, autocast
from exist_ensemble.members.frozen import hidden_states
from exist_ensemble.members.layers import Lower
from exist_ensemble.members.member import ENCODER_FOLDER, HIERARCHY_FILE, Member, opening
from exist_ensemble.members.storage import load_encoder, load_tokenizer
from exist_ensemble.recipe import Hierarchy


class HierarchicalPanel:
    """The members' frozen encoder is held and run once."""

    workers = 1

    def __init__(
        self,
        run: Path,
        first: Member,
        settings: Hierarchy,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self._run, self._settings, self._device, self._dtype = run, settings, device, dtype
        self._first = run / first.path
        with opening(self._first):
            self._tokenizer = load_tokenizer(str(self._first / ENCODER_FOLDER))
            encoder = load_encoder(str(self._first / ENCODER_FOLDER))
            glove = load_glove(self._first) if settings.glove_file else None
        self._reader = SentenceReader(settings, self._tokenizer, encoder, glove)
        self.prepare, self.limit = self._reader.prepare, self._reader.limit
        self._lower = Lower(encoder, 0).to(device)
        self._models: dict[Member, torch.nn.ModuleDict] = {}

    def load(self, member: Member) -> None:
        weights, classes = Path(ENCODER_FOLDER, "model.safetensors"), len(member.head.classes)
        model = hierarchical_classifier(self._settings, self._reader.sizes, classes)
        with opening(folder := self._run / member.path):
            model.load_state_dict(load_file(folder / HIERARCHY_FILE))
            if not filecmp.cmp(self._first / weights, folder / weights):
                raise ValueError("its encoder differs from that of the first member.")
        self._models[member] = model.eval().to(self._device)

    def encode(self, texts: Sequence[Sentences]) -> list[Features]:
        tokens = sentence_tokens(texts)
        with as_memory_error():
            states = hidden_states(self._lower, tokens, self._tokenizer, self._dtype, shown=False)
        return with_states(texts, states)

    @torch.no_grad()
    def logits(
        self, batch: Sequence[Features], member: Member, rows: NDArray[np.intp]
    ) -> NDArray[np.float32]:
        model = self._models[member]
        with as_memory_error(), autocast(self._device, self._dtype):
            posts = send_to_device(self._reader.batch([batch[row] for row in rows]), self._device)
            logits: torch.Tensor = model["head"](model["encoder"](**posts))
        return logits.float().cpu().numpy()
