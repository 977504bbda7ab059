"""All the members that answer for one language, whatever they stand on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from exist_ensemble.ensemble.vote import Indices, Poll, Probabilities, for_task
from exist_ensemble.members.member import Base, Member
from exist_ensemble.tasks import Task


@dataclass(frozen=True)
class Tokenised:
    """A text as each base's panel takes it."""

    by_base: Mapping[Base, Any]

    def __len__(self) -> int:
        return max(map(len, self.by_base.values()))


@dataclass(frozen=True)
class Voters:
    language: str
    members: Sequence[Member]
    panels: Mapping[Base, Any]

    def prepare(self, texts: Sequence[str]) -> tuple[list[Tokenised], dict[Base, int]]:
        """The normalised texts, and how many of them each base cut short."""
        inputs, truncated = {}, {}
        for base, panel in self.panels.items():
            inputs[base], truncated[base] = panel.prepare(texts)
        rows = zip(*inputs.values(), strict=True)
        return [Tokenised(dict(zip(inputs, row, strict=True))) for row in rows], truncated

    def hear(self, batch: Sequence[Tokenised]) -> Callable[[Task, Indices], Poll]:
        """A way to poll rows of the batch, which computes nothing twice or before it is asked."""

        @cache
        def encoded(base: Base) -> object:
            return self.panels[base].encode([text.by_base[base] for text in batch])

        @cache
        def on_every_row(base: Base, head: str) -> Probabilities:
            said: Probabilities = self.panels[base].probabilities(
                encoded(base), head, np.arange(len(batch))
            )
            return said

        def poll(task: Task, rows: Indices) -> Poll:
            members = [member for member in self.members if task.name in member.serves]
            said = [
                for_task(task, on_every_row(base, member.task.name)[:, rows])
                if len(member.serves) > 1
                else self.panels[base].probabilities(encoded(base), task.name, rows)
                for base, member in {member.base: member for member in members}.items()
            ]
            return Poll(self.language, [member.seat for member in members], np.concatenate(said))

        return poll
