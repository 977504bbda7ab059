"""A run's answers to labelled posts: everything that the report's sections draw on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.data.annotators import Annotators, annotators_of
from exist_ensemble.data.answer_files import with_golds
from exist_ensemble.data.columns import Layout
from exist_ensemble.data.labels import has_scores, read_label_sets
from exist_ensemble.data.posts import Post, posts_of, read_input
from exist_ensemble.data.records import Table
from exist_ensemble.data.spellings import is_annotated, with_task_labels
from exist_ensemble.ensemble.held_out import voter_means
from exist_ensemble.ensemble.vote import Probabilities, Rule
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.inference.predictor import Detailed, Predictor, Resources
from exist_ensemble.prediction import named
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.scoring.aligned import AlignedLabels, Labels
from exist_ensemble.scoring.pairing import labels_in
from exist_ensemble.tasks import FINEGRAINED, Task, group_of
from exist_ensemble.taxonomies import TAXONOMIES, taxonomy_of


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
        return self.manifest.groups[group_of(task.name)].rule(task.name)


def report_data(run: Path, manifest: Manifest, golds: Sequence[Path], layout: Layout) -> ReportData:
    """The first of `golds` holds the posts, and any others their labels."""
    names = manifest.in_state("trained")
    table = read_input(golds[0], names, manifest.usual_layout(layout))
    table = with_golds(table, golds[1:], layout) if golds[1:] else table
    table = with_task_labels(table.only(partial(is_annotated, tasks=names)), manifest.trained)
    tasks = [t for t in manifest.trained if t.name in table.columns or has_scores(table, t.name)]
    truth = {task: _gold(table, task, manifest) for task in tasks}
    if not (truth := {task: labels for task, labels in truth.items() if labels.hard.any()}):
        raise ExistError(
            f"{table.path} has no hard labels for {listed(names)}; its columns are "
            f"{listed(table.columns)}. Give --gold a file with the posts and their labels."
        )
    posts = posts_of(table)
    detailed = (predictor := Predictor(run, manifest, Resources())).in_detail(posts)
    rows = {
        m: np.flatnonzero([m in d.by_member for d in detailed]) for m in manifest.members_of(names)
    }
    outputs = [
        (m, own, np.stack([detailed[r].by_member[m] for r in own]))
        for m, own in rows.items()
        if len(own)
    ]
    return ReportData(
        run,
        manifest,
        predictor,
        table.path,
        posts,
        np.array([each.prediction.language for each in detailed]),
        np.array([record.cells.get("source", "").strip().lower() for record in table.records]),
        {
            task.name: AlignedLabels(task, gold, _predicted(task, detailed))
            for task, gold in truth.items()
        },
        voter_means(list(truth), len(posts), outputs),
        [annotators_of(record, table.medium) for record in table.records],
    )


def _gold(table: Table, task: Task, manifest: Manifest) -> Labels:
    if task.name != FINEGRAINED:
        return labels_in(table, task)
    named_set = str(manifest.groups[FINEGRAINED].recipe.finegrained.labels)
    sets = read_label_sets(table, TAXONOMIES.get(named_set) or taxonomy_of(task.labels))
    return Labels.of_sets(task.labels, sets)


def _predicted(task: Task, detailed: Sequence[Detailed]) -> Labels:
    sets = [named(each.prediction.labels[task.name]) for each in detailed]
    soft = np.array([list(each.prediction.scores[task.name].values()) for each in detailed])
    return replace(Labels.of_sets(task.labels, sets), soft=soft)
