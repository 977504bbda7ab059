"""A cheap model settles the clear negatives, so that the members see only the other posts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load

from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.data.text.spans import is_long
from exist_ensemble.ensemble.head import softmax
from exist_ensemble.ensemble.vote import Answer, Answers, Rule, decide
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.models.hashed import HashedModel
from exist_ensemble.recipe import Normalisation
from exist_ensemble.run.manifest import FIRST_PASS_FILE, Manifest
from exist_ensemble.run.member_files import FileRecord
from exist_ensemble.tasks import Task

MAX_CHARACTERS = 600  # in a longer post, one sexist sentence would hardly move the score
_RULES = Normalisation(merge_mentions=True)


def readable(texts: Sequence[str]) -> dict[int, str]:
    """By row, those that a first pass may settle, as it reads them."""
    return {
        n: normalise(text, _RULES)
        for n, text in enumerate(texts)
        if len(text) <= MAX_CHARACTERS and not is_long(text)
    }


class FirstPass:
    def __init__(self, run: Path, manifest: Manifest) -> None:
        again = f"Fit one with `exist-ensemble first-pass FILE --run {run}`."
        if not (entry := manifest.first_pass):
            raise ExistError(f"{run} has no first pass. {again}")
        if entry.fitted_to != manifest.digest():
            raise ExistError(f"{run} has been trained since its first pass was fitted. {again}")
        with accessing(path := run / FIRST_PASS_FILE, "read"):
            if not path.is_file() or FileRecord.of(path) != entry.file:
                raise ExistError(f"{path} is missing or damaged. Copy it again. Or: {again}")
            self._model = HashedModel(load(path.read_bytes())["weights"], entry.bias)
        self._cuts = entry.cuts

    def settled(
        self, texts: Sequence[str], languages: Sequence[str], rules: Mapping[Task, Rule]
    ) -> dict[int, dict[str, Answer]]:
        """By row, each task's answer for the clear negatives."""
        tasks, own = list(rules), readable(texts)
        rows, logits = np.array([*own], int), self._model.logits([*own.values()])
        scores = softmax(np.column_stack([0 * logits, logits]))
        is_clear = logits < np.array([self._cuts.get(languages[row], -np.inf) for row in rows])
        is_clear &= scores[:, 1] < (rules[tasks[0]].thresholds or (0.5, 0.5))[1]
        negative = Answers(np.zeros(is_clear.sum(), np.intp), scores[is_clear])
        # The first task rules out all the others, so it alone is asked.
        answers = decide(tasks, len(negative.winners), lambda *_: negative)
        by_task = {task.name: answers[task.name].by_row(task) for task in tasks}
        return {
            row: {name: each[index] for name, each in by_task.items()}
            for index, row in enumerate(rows[is_clear].tolist())
        }
