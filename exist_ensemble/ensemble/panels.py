"""Which panel runs which of a part's members."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.ensemble.part import Part
from exist_ensemble.members.member import Member
from exist_ensemble.tasks import FINEGRAINED


class Panel(Protocol):
    """Members that read texts in the same way, so that the reading is done once."""

    @property
    def workers(self) -> int:
        """How many batches to run at once, each in a thread."""

    @property
    def limit(self) -> str:
        """How much of a text they read, in words for the log."""

    @property
    def prepare(self) -> Callable[[Sequence[str]], tuple[list[Any], int]]:
        """Normalised texts to sized inputs, and how many of them were cut to `limit`."""

    def load(self, member: Member) -> None: ...

    def encode(self, texts: Sequence[Any]) -> Any:
        """Some of those inputs as a batch."""

    def logits(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> NDArray[np.floating]:
        """A loaded member's output: `rows` of the batch x its classes."""


class Panels:
    """Opens a panel, and loads a member into it, when a language first needs them."""

    def __init__(self, run: Path, part: Part, members: Sequence[Member]) -> None:
        self._run, self._part = run, part
        self._groups: dict[Hashable, list[Member]] = defaultdict(list)
        for member in sorted(members, key=lambda member: not member.base.is_ngrams):
            base = member.base
            self._groups[
                base if part.exported or base.is_ngrams else (base.backbone, base.layers)
            ].append(member)
        self._open: dict[Hashable, Panel] = {}
        self._loaded: set[Member] = set()

    def of(self, language: str) -> dict[Panel, list[Member]]:
        """In the order to ask them: TF-IDF first, as it costs least, and then the recipe's."""
        panels = {}
        for key, group in self._groups.items():
            if not (members := [m for m in group if language in m.base.languages]):
                continue
            if key not in self._open:
                self._open[key] = self._panel(group)
            for member in (member for member in members if member not in self._loaded):
                self._open[key].load(member)
                self._loaded.add(member)
            panels[self._open[key]] = members
        return panels

    def _panel(self, members: Sequence[Member]) -> Panel:
        """Each kind is imported only here, so that an exported run never imports torch."""
        recipe = self._part.recipe
        if members[0].base.is_ngrams:
            from exist_ensemble.members.ngrams import NgramPanel

            return NgramPanel(self._run)
        if self._part.exported:
            from exist_ensemble.members.onnx_panel import OnnxPanel

            return OnnxPanel(self._run, members)
        from exist_ensemble.members.devices import prediction_precision, this_process

        device = this_process().device
        dtype = prediction_precision(device, recipe.allows_bf16)
        if FINEGRAINED in recipe.tasks and (hierarchy := recipe.finegrained.hierarchy):
            from exist_ensemble.finegrained.panel import HierarchicalPanel

            return HierarchicalPanel(self._run, members[0], hierarchy, device, dtype)
        from exist_ensemble.members.panel import TorchPanel

        return TorchPanel(self._run, members, device, dtype)
