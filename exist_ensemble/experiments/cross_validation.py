"""`cross-validate`: train a recipe without each fold, and score it on that fold."""

import json
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np

from exist_ensemble.answers.schema import Columns
from exist_ensemble.answers.writing import SUFFIXES, check_rows, write_table
from exist_ensemble.cache import once
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.labels.columns import spelled
from exist_ensemble.data.posts import Post, posts_of
from exist_ensemble.data.splits.holdout import folds
from exist_ensemble.data.text.normalise import normalise, wording
from exist_ensemble.errors import ExistError
from exist_ensemble.experiments.job import Job, identity, work_folder
from exist_ensemble.files import Output
from exist_ensemble.inference.gold import predicted_labels
from exist_ensemble.inference.loop import answer_every
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import Predictor
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log
from exist_ensemble.scoring.aligned import AlignedLabels
from exist_ensemble.scoring.pairing import labels_in
from exist_ensemble.tasks import LATER_TASKS
from exist_ensemble.training.pipeline import train_plans
from exist_ensemble.training.plan import Plan
from exist_ensemble.training.series import Series, logs_folder
from exist_ensemble.training.splits import split_rows

MOST_FOLDS = 20


def cross_validate(
    job: Job, count: int, out: Path | None = None, overwrite: bool = False
) -> dict[str, dict[str, Any]]:
    """Each task's metrics, with their `mean`, `sd`, value in the `folds`, and `pooled` value.

    `out` is a table for every post's answer, from the run that did not see it.
    """
    if not 2 <= count <= MOST_FOLDS:
        raise ExistError(f"--folds should be from 2 to {MOST_FOLDS}, found {count}.")
    plan = job.plan()
    for name in (name for name, task in plan.group.recipe.tasks.items() if task.gate):
        plan = job.plan({f"tasks.{name}.gate": False})  # its task1 is another training's
    table = plan.corpus.data.table
    assert table
    posts, tasks = posts_of(table), [*map(plan.group.task, plan.tasks)]
    gold = {task: labels_in(table, task) for task in tasks}
    # Not predict's kind: these answers cost a training for each fold.
    output = out and Output(out, "table of cross-validated answers", overwrite, job.inputs(plan))
    if output:
        output.check_suffix(SUFFIXES)
        output.check()
        check_rows(output.path, len(posts))
    parts = _folds(table, posts, count, [*LATER_TASKS, *plan.group.recipe.tasks])
    plans = [_without(plan, [posts[row] for row in rows], n) for n, rows in enumerate(parts, 1)]
    answers: dict[int, Prediction] = {}
    with work_folder("cross-validate", name := identity(plan, parts)) as work:
        logs = logs_folder(own := f"cross-validate-{name[:6]}", Path("logs", own))
        for number, (rows, fold) in enumerate(zip(parts, plans, strict=True), start=1):
            log.info(f"Fold {number} of {count}: {len(rows):,} posts to score.")
            series = Series(work / "shared", logs / f"fold-{number}")
            found = _answers(fold, [posts[row] for row in rows], work / f"fold-{number}", series)
            answers.update(zip(rows, found, strict=True))
        predictions = [answers[row] for row in range(len(posts))]
        if output:
            with output.written() as draft:
                write_table(draft, Columns(tasks), zip(posts, predictions, strict=True))
    return {
        task.name: _summary(AlignedLabels(task, labels, predicted_labels(task, predictions)), parts)
        for task, labels in gold.items()
    }


def _folds(table: Table, posts: Sequence[Post], count: int, tasks: list[str]) -> list[list[int]]:
    """They follow from the posts and their labels, so that two recipes meet the same ones."""
    strata = [
        " ".join([post.language, *(spelled(record, task) for task in tasks)])
        for post, record in zip(posts, table.records, strict=True)
    ]
    parts = [*map(sorted, folds([wording(post.text) for post in posts], strata, count))]
    if not all(parts):
        raise ExistError(f"{table.path} has fewer distinct texts than the {count} folds.")
    return parts


def _without(plan: Plan, scored: Collection[Post], number: int) -> Plan:
    """The plan for the other rows. They keep their numbers, so that all folds share their texts."""
    recipe, wordings = plan.group.recipe, {wording(post.text) for post in scored}
    texts = {normalise(post.text, recipe.normalisation) for post in scored}
    kept = [n for n, r in enumerate(plan.rows) if r.wording not in wordings and r.text not in texts]
    data, originals = plan.corpus.data, plan.corpus.data.originals
    own = [row for row in kept if row < len(data.own)]
    places = {row: place for place, row in enumerate(own)}
    kept = [row for row in kept if row not in originals or originals[row] in places]
    rest = replace(
        data,
        path=Path(f"{data.path} without fold {number}"),
        own=[plan.rows[row] for row in own],
        extra=[plan.rows[row] for row in kept[len(own) :]],
        held_out=[places[row] for row in data.held_out if row in places],
        originals={n: places[originals[row]] for n, row in enumerate(kept) if row in originals},
    )

    def renumbered(targets: Mapping[int, Any]) -> dict[int, Any]:
        return {kept[row]: target for row, target in targets.items()}

    splits = [
        replace(
            split,
            training=renumbered(split.training),
            validation=renumbered(split.validation),
            withheld=renumbered(split.withheld),
            held_out=[kept[row] for row in split.held_out],
        )
        for split in split_rows([split.member for split in plan.splits], rest, recipe)
    ]
    return replace(plan, splits=splits)


def _answers(plan: Plan, posts: Sequence[Post], run: Path, series: Series) -> list[Prediction]:
    """They are kept in place of the run, which may take gigabytes."""

    def write(draft: Path) -> None:
        train_plans([plan], run, False, series)
        found = answer_every(Predictor(run, usable_manifest(run)), posts)
        draft.write_text(json.dumps([*map(asdict, found)]), encoding="utf-8")

    if (saved := run.with_suffix(".json")).exists():
        log.info("Keeping its answers from an earlier command.")
    once(saved, write)
    shutil.rmtree(run, ignore_errors=True)
    return [Prediction(**each) for each in json.loads(saved.read_bytes())]


def _summary(aligned: AlignedLabels, parts: Sequence[Sequence[int]]) -> dict[str, Any]:
    by_fold, summary = [aligned.scores(np.array(rows)) for rows in parts], {}
    for metric, pooled in aligned.scores(np.arange(len(aligned))).items():
        each = [scores.get(metric) for scores in by_fold]
        known = [value for value in each if value is not None]
        spread = stdev(known) if known[1:] else None
        summary[metric] = {"mean": mean(known), "sd": spread, "folds": each, "pooled": pooled}
    return summary
