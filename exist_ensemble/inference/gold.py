"""Gold labels for a run's tasks, and its predictions in the same form."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from exist_ensemble.data.files.answer_files import is_answer_files, with_golds
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.labels.columns import has_scores
from exist_ensemble.data.labels.spellings import is_annotated, with_task_labels
from exist_ensemble.data.posts import read_input
from exist_ensemble.errors import ExistError
from exist_ensemble.prediction import Prediction, named
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.scoring.aligned import Labels
from exist_ensemble.scoring.pairing import labels_in
from exist_ensemble.tasks import Task


def read_gold(
    manifest: Manifest, golds: Sequence[Path], reading: ReadOptions
) -> tuple[Table, dict[Task, Labels]]:
    """The first of `golds` holds the posts, and any others their labels."""
    if golds[0].is_dir() and is_answer_files(golds[0]):
        raise ExistError(
            f"{golds[0]} has no posts to predict. Give them first: --gold POSTS --gold {golds[0]}."
        )
    names = manifest.in_state("trained")
    table = read_input(golds[0], names, manifest.usual_reading(reading))
    table = with_golds(table, golds[1:], reading) if golds[1:] else table
    table = with_task_labels(table.only(partial(is_annotated, tasks=names)), manifest.trained)
    tasks = [t for t in manifest.trained if t.name in table.columns or has_scores(table, t.name)]
    return table, {task: labels_in(table, task) for task in tasks}


def predicted_labels(task: Task, predictions: Sequence[Prediction]) -> Labels:
    sets = [named(each.labels[task.name]) for each in predictions]
    soft = [[each.scores[task.name][label] for label in task.labels] for each in predictions]
    return replace(Labels.of_sets(task.labels, sets), soft=np.array(soft))
