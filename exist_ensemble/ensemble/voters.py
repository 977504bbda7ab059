"""Ask all the members that answer for one language, whatever they stand on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from exist_ensemble.ensemble.hearing import Hearing, Need
from exist_ensemble.ensemble.panels import Panel, Panels
from exist_ensemble.ensemble.part import Part
from exist_ensemble.ensemble.vote import Indices, Rule
from exist_ensemble.errors import ExistError, first_line
from exist_ensemble.members.batches import inference_batches
from exist_ensemble.members.member import Member
from exist_ensemble.progress import log
from exist_ensemble.tasks import FINEGRAINED, Task


class Voters:
    """The members of one part's trained tasks."""

    def __init__(self, run: Path, part: Part, tasks: Sequence[Task], batch_tokens: int) -> None:
        self.part, self.tasks, self._batch_tokens = part, tasks, batch_tokens
        self._members = part.members_of([task.name for task in tasks])
        self.panels = Panels(run, part, self._members)
        self.truncated: Counter[tuple[str, str]] = Counter()
        """How many texts were cut short, by the members' name and their limit."""

    def hear(
        self, language: str, texts: Sequence[str], rules: Mapping[Task, Rule], need: Need
    ) -> Hearing:
        """The texts are normalised."""
        members = [member for member in self._members if language in member.base.languages]
        rules = {task: rules[task] for task in self.tasks}
        hearing, every = Hearing(language, members, len(texts), rules, need), np.arange(len(texts))
        for panel, own in self.panels.of(language).items():
            rows = every[np.any([hearing.worth_asking(member, every) for member in own], axis=0)]
            inputs, cut = panel.prepare([texts[row] for row in rows])
            name = FINEGRAINED if FINEGRAINED in own[0].serves else own[0].base.name
            self.truncated[name, panel.limit] += cut
            self._ask_all(panel, own, inputs, rows, hearing)
        return hearing

    def _ask_all(
        self, panel: Panel, members: Sequence[Member], inputs: list[Any], rows: Indices, to: Hearing
    ) -> None:
        def ask(batch: list[int]) -> None:
            _ask(panel, members, [inputs[index] for index in batch], rows[batch], to)

        waiting = list(inference_batches(inputs, self._batch_tokens))
        if panel.workers > 1:
            with ThreadPoolExecutor(panel.workers) as pool:  # no two batches touch the same row
                list(pool.map(ask, waiting))
            return
        while waiting:
            batch = waiting.pop(0)
            try:
                ask(batch)
            except MemoryError as error:
                self._halve(len(batch), len(inputs[batch[0]]), error)
                left = [index for each in (batch, *waiting) for index in each]
                again = inference_batches([inputs[index] for index in left], self._batch_tokens)
                waiting = [[left[index] for index in each] for each in again]

    def _halve(self, texts: int, length: int, error: MemoryError) -> None:
        if texts == 1:
            raise ExistError(
                f"There is too little memory to predict even one text: {first_line(error)} Free "
                "the device, or predict on the CPU with CUDA_VISIBLE_DEVICES set to nothing."
            ) from error
        self._batch_tokens = texts * length // 2
        log.warning(f"Out of memory, so batches now hold {self._batch_tokens:,} tokens.")


def _ask(
    panel: Panel, members: Sequence[Member], inputs: Sequence[Any], rows: Indices, to: Hearing
) -> None:
    batch = panel.encode(inputs)
    for member in members:
        if len(asked := np.flatnonzero(to.worth_asking(member, rows))):
            logits = panel.logits(batch, member, asked)
            to.said[member][rows[asked]] = member.head.probabilities(logits)
