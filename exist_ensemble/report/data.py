"""A run's answers to labelled posts: everything that the report's sections draw on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.labels.annotators import Annotators, annotators_of
from exist_ensemble.data.posts import Post, posts_of
from exist_ensemble.ensemble.held_out import voter_means
from exist_ensemble.ensemble.vote import Probabilities, Rule
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.inference.gold import predicted_labels, read_gold
from exist_ensemble.inference.loop import answer_in_detail
from exist_ensemble.inference.predictor import Predictor, member_outputs
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.scoring.aligned import AlignedLabels
from exist_ensemble.tasks import Task


@dataclass(frozen=True)
class ReportData:
    run: Path
    manifest: Manifest
    predictor: Predictor
    gold: Path
    posts: Sequence[Post]
    languages: NDArray[np.str_]
    sources: NDArray[np.str_]
    aligned: Mapping[str, AlignedLabels]
    """For each task that the run answers and the file labels."""
    probabilities: Mapping[str, Mapping[str, Probabilities]]
    """By task and voter, posts x classes. NaN in a language that the voter does not cover."""
    annotators: Sequence[Annotators]

    @property
    def rows(self) -> NDArray[np.intp]:
        return np.arange(len(self.posts))

    def rule(self, task: Task) -> Rule:
        return self.manifest.group_of(task.name).rule(task.name)


def report_data(
    run: Path, manifest: Manifest, golds: Sequence[Path], reading: ReadOptions
) -> ReportData:
    """The first of `golds` holds the posts, and any others their labels."""
    names = manifest.in_state("trained")
    table, truth = read_gold(manifest, golds, reading)
    if not (truth := {task: labels for task, labels in truth.items() if labels.hard.any()}):
        raise ExistError(
            f"{table.path} has no hard labels for {listed(names)}; its columns are "
            f"{listed(table.columns)}. Give --gold a file with the posts and their labels."
        )
    posts = posts_of(table)
    detailed = answer_in_detail(predictor := Predictor(run, manifest), posts)
    outputs = member_outputs(manifest.members_of(names), detailed)
    predictions = [each.prediction for each in detailed]
    return ReportData(
        run,
        manifest,
        predictor,
        table.path,
        posts,
        np.array([each.language for each in predictions]),
        np.array([record.cells.get("source", "").strip().lower() for record in table.records]),
        {
            task.name: AlignedLabels(task, gold, predicted_labels(task, predictions))
            for task, gold in truth.items()
        },
        voter_means(list(truth), len(posts), outputs),
        [annotators_of(record, table.medium) for record in table.records],
    )
