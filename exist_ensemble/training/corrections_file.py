"""The posts that a person has corrected, checked against a run's tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.labels import numbered
from exist_ensemble.data.language import language_code
from exist_ensemble.data.normalise import wording
from exist_ensemble.data.posts import Post
from exist_ensemble.data.typed_labels import read_typed
from exist_ensemble.ensemble.head import Floats
from exist_ensemble.ensemble.vote import Indices
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.inference.predictor import Predictor, Resources
from exist_ensemble.progress import log
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.tasks import Task

_FEWEST, _MOST = 10, 20_000
_FOLDS = 5


@dataclass(frozen=True)
class Corrections:
    posts: Sequence[Post]
    """Each with its language."""
    gold: Mapping[str, Indices]
    """For each task that has enough to learn from, as `numbered` gives it."""

    @cached_property
    def folds(self) -> Indices:
        """Copies of a post share one, so that none is scored by what was learnt from its twin."""
        words = [wording(post.text) for post in self.posts]
        numbers = {each: number for number, each in enumerate(dict.fromkeys(words))}
        return np.array([numbers[each] % _FOLDS for each in words])

    def targets(self, task: Task) -> Floats:
        """Rows x classes. A row that does not say which class it has is all zeros."""
        gold = self.gold[task.name]
        sets = gold if task.multi_label else gold[:, None] == np.arange(len(task.labels))
        return sets[:, task.first_class :].astype(np.float64)


def read_corrections(
    file: Path, run: Path, manifest: Manifest, reading: ReadOptions
) -> Corrections:
    every = read_typed(file, manifest.trained, "text", manifest.usual_reading(reading))
    rows = [row for row in every if row.labels]
    if len(rows) > _MOST:
        raise ExistError(
            f"{file} has {len(rows):,} labelled posts, and --from takes {_MOST:,}. That is enough "
            "to train a recipe on, without --from."
        )
    predictor, posts, gold = Predictor(run, manifest, Resources()), [], {}
    for row in rows:
        cells, origin = row.record.cells, row.record.origin
        post = Post(row.id, cells["text"], language_code(cells["language"]), origin)
        posts.append(replace(post, language=predictor.language_of(post)))
    for task in manifest.trained:
        labels = [row.labels.get(task.name, frozenset()) for row in rows]
        classes = [own for own in labels if own & {*task.classes}]
        if len(classes) >= _FEWEST and len({*classes}) > 1:
            gold[task.name] = numbered(task, [*map(",".join, labels)])
        elif classes:
            log.warning(f"{task.name} is left as it was: it needs {_FEWEST} labels, not all alike.")
    if not gold:
        raise ExistError(
            f"{file} has too little to learn from: {len(rows):,} labelled posts. Label at least "
            f"{_FEWEST} for one of {listed(manifest.in_state('trained'))}, and not all alike."
        )
    return Corrections(posts, gold)
