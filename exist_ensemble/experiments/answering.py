"""A run's answers to labelled posts, beside their gold labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from exist_ensemble.data.labels import read_label_sets
from exist_ensemble.data.posts import Post
from exist_ensemble.data.records import Table
from exist_ensemble.inference.predictor import Predictor, Resources
from exist_ensemble.prediction import Prediction, named
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.run.task_group import TaskGroup
from exist_ensemble.scoring.aligned import Labels
from exist_ensemble.scoring.pairing import labels_in
from exist_ensemble.tasks import FINEGRAINED, Task
from exist_ensemble.taxonomies import TAXONOMIES, taxonomy_of


def predict(run: Path, manifest: Manifest, posts: Sequence[Post]) -> list[Prediction]:
    return list(Predictor(run, manifest, Resources()).predict(posts, total=len(posts)))


def gold_labels(table: Table, task: Task, group: TaskGroup) -> Labels:
    if task.name != FINEGRAINED:
        return labels_in(table, task)
    taxonomy = TAXONOMIES.get(str(group.recipe.finegrained.labels)) or taxonomy_of(task.labels)
    return Labels.of_sets(task.labels, read_label_sets(table, taxonomy))


def predicted_labels(task: Task, predictions: Sequence[Prediction]) -> Labels:
    sets = [named(each.labels[task.name]) for each in predictions]
    soft = [[each.scores[task.name][label] for label in task.labels] for each in predictions]
    return replace(Labels.of_sets(task.labels, sets), soft=np.array(soft))
