"""`compare`: rank runs on the rows that they held out, or on a gold file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np

from exist_ensemble.data.files.answer_files import edition_of, is_answer_files
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.posts import posts_of
from exist_ensemble.errors import ExistError, accessing, expected, listed
from exist_ensemble.experiments.held_out import held_out_answers
from exist_ensemble.inference.gold import predicted_labels, read_gold
from exist_ensemble.inference.loop import answer_every
from exist_ensemble.inference.model import READY, usable_manifest
from exist_ensemble.inference.predictor import Predictor
from exist_ensemble.progress import log
from exist_ensemble.run.held_out_labels import HeldOutLabels, read_labels
from exist_ensemble.run.hub import run_folder
from exist_ensemble.run.manifest import MANIFEST_FILE, Manifest
from exist_ensemble.run.member_files import PROBABILITIES_FILE
from exist_ensemble.run.timing import training_seconds
from exist_ensemble.scoring.aligned import AlignedLabels
from exist_ensemble.scoring.bootstrap import Interval
from exist_ensemble.scoring.pairing import pair_up, task_tables
from exist_ensemble.scoring.ranking import direction, rank, ranking_metric
from exist_ensemble.scoring.references import Scores, majority_baseline, published
from exist_ensemble.tasks import TWEETS

_Answers = dict[str, list[AlignedLabels]]
"""By task, each run's."""

_GIVE_GOLD = "Give --gold a file of labelled posts that none of them was trained on."


@dataclass(frozen=True)
class Entry:
    run: str
    rank: int
    score: Interval
    scores: Mapping[str, float]
    training_seconds: float | None
    size_bytes: int | None


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    difference: Interval
    p: float
    p_holm: float


@dataclass(frozen=True)
class Comparison:
    metric: str
    on: str
    rows: int
    runs: Sequence[Entry]
    """The best first."""
    pairs: Sequence[Pair]
    """The best run's first, in the order of `runs`."""
    baseline: Scores
    published: Scores


def compare(
    names: Sequence[str],
    golds: Sequence[Path],
    reading: ReadOptions,
    tasks: Sequence[str] = (),
    metric: str | None = None,
) -> dict[str, Comparison]:
    """The first of `golds` holds the posts, and any others their labels.

    With gold, `names` may all be saved predictions instead.
    """
    if len(names) < 2:
        raise ExistError("Name two runs or more to compare. To score one, use evaluate or report.")
    paths = [READY if name == "ready" else run_folder(name) for name in names]
    medium = edition_of(golds[0])[1] if golds else ""
    if all(saved := [*map(_is_predictions, paths)]):
        answers, costs = _of_predictions(paths, golds, reading, tasks), [(None, None)] * len(paths)
        return {
            task: _ranked(names, own, metric, "gold", costs, medium or TWEETS)
            for task, own in answers.items()
        }
    runs = [(path, usable_manifest(path)) for path in paths if not _is_predictions(path)]
    if any(saved):
        raise ExistError(
            f"{names[saved.index(True)]} is not a run folder. Compare runs with runs, or "
            "predictions with predictions."
        )
    shared = _shared([{t.name: t.labels for t in m.trained} for _, m in runs], tasks)
    answers = _on_gold(runs, shared, golds, reading) if golds else _on_held_out(runs, shared)
    on, spent = "gold" if golds else "held-out", [_costs(*run) for run in runs]
    medium = medium or runs[0][1].group_of(shared[0]).recipe.medium
    return {task: _ranked(names, own, metric, on, spent, medium) for task, own in answers.items()}


def _is_predictions(path: Path) -> bool:
    with accessing(path, "read"):
        if path.is_dir() and not (path / MANIFEST_FILE).exists():
            return any(map(is_answer_files, filter(Path.is_file, path.rglob("*_*"))))
        return path.is_file()


def _shared(labels: Sequence[Mapping[str, Collection[str]]], asked: Sequence[str]) -> list[str]:
    """The tasks that all answer, with the same labels."""
    every = list(dict.fromkeys(task for own in labels for task in own))
    shared = [task for task in every if all(own.get(task) == labels[0].get(task) for own in labels)]
    if not shared:
        raise ExistError(f"None of {listed(every)} is answered by all, with the same labels.")
    for task in (task for task in asked if task not in shared):
        raise ExistError(f"Not all answer {task!r} with the same labels. {expected(task, shared)}")
    if not asked and (left := [task for task in every if task not in shared]):
        log.warning(f"Leaving out {listed(left)}, which not all answer with the same labels.")
    return [task for task in shared if task in (asked or shared)]


def _on_held_out(runs: Sequence[tuple[Path, Manifest]], tasks: Sequence[str]) -> _Answers:
    labels = [_held_out_labels(*run) for run in runs]
    for (run, _), own in zip(runs, labels, strict=True):
        if differing := [task for task in tasks if own[task].digest != labels[0][task].digest]:
            raise ExistError(
                f"The holdouts of {runs[0][0]} and {run} differ, in the texts or labels of "
                f"{differing[0]}. {_GIVE_GOLD} Or train all on one file and the same tasks, with "
                "holdout: common and one validation_share."
            )
    answers: _Answers = {task: [] for task in tasks}
    for (run, manifest), own in zip(runs, labels, strict=True):
        for group in (g for g in manifest.groups.values() if g.recipe.tasks.keys() & {*tasks}):
            wanted = {task: each for task, each in own.items() if task in group.recipe.tasks}
            found = held_out_answers(run, group, wanted)
            for task in found.keys() & answers.keys():
                answers[task].append(found[task])
    for own_answers in answers.values():  # only a run that learned soft labels has kept them
        gold = max((each.gold for each in own_answers), key=lambda labels: labels.soft.any())
        own_answers[:] = [replace(each, gold=gold) for each in own_answers]
    return answers


def _held_out_labels(run: Path, manifest: Manifest) -> dict[str, HeldOutLabels]:
    found = {task: read_labels(run, task) for task in manifest.in_state("trained")}
    labels = {task: each for task, each in found.items() if each}
    has_answers = all(PROBABILITIES_FILE in entry.files for entry in manifest.members)
    if len(labels) < len(found) or not has_answers:
        is_copy = any(group.exported or group.corrections for group in manifest.groups.values())
        advice = " Or repeat its training command, which keeps its members and adds the labels."
        raise ExistError(
            f"{run} has no record of its held-out rows. {_GIVE_GOLD}"
            + advice * (has_answers and not is_copy)
        )
    return labels


def _on_gold(
    runs: Sequence[tuple[Path, Manifest]],
    names: Sequence[str],
    golds: Sequence[Path],
    reading: ReadOptions,
) -> _Answers:
    reading = reduce(lambda own, run: run[1].usual_reading(own), runs, reading)
    table, every = read_gold(runs[0][1], golds, reading)
    gold = {t: g for t, g in every.items() if t.name in names and (g.hard.any() or g.soft.any())}
    if not gold:
        raise ExistError(
            f"{table.path} has no labels for {listed(names)}; its columns are "
            f"{listed(table.columns)}. Give labelled posts, or add their gold files with a "
            "second --gold."
        )
    posts, answers = posts_of(table), _Answers()
    for run, manifest in runs:
        log.info(f"Asking {run} about {len(posts):,} posts.")
        predictions = answer_every(Predictor(run, manifest), posts)
        for task, labels in gold.items():
            aligned = AlignedLabels(task, labels, predicted_labels(task, predictions))
            answers.setdefault(task.name, []).append(aligned)
    return answers


def _of_predictions(
    paths: Sequence[Path], golds: Sequence[Path], reading: ReadOptions, asked: Sequence[str]
) -> _Answers:
    """As `evaluate` reads them, on the posts that all have answered."""
    if len(golds) != 1:
        raise ExistError(f"{paths[0]} is not a run. To compare predictions, give one --gold.")
    paired = [pair_up(task_tables(path), golds[0], {}, reading) for path in paths]
    labels = [{name: pair.aligned.task.labels for name, pair in own.items()} for own in paired]
    answers = _Answers()
    for name in _shared(labels, asked):
        pairs = [own[name] for own in paired]
        if not (places := set.intersection(*({*pair.places} for pair in pairs))):
            raise ExistError(f"There is no post for which all of them answer {name}.")
        for pair in pairs:
            rows, own = [n for n, at in enumerate(pair.places) if at in places], pair.aligned
            aligned = AlignedLabels(own.task, own.gold[rows], own.predicted[rows])
            answers.setdefault(name, []).append(aligned)
    return answers


def _costs(run: Path, manifest: Manifest) -> tuple[float | None, int]:
    files = (run / entry.path / name for entry in manifest.members for name in entry.files)
    size = sum(file.stat().st_size for file in files if file.exists())
    return training_seconds(run, manifest.members_of(manifest.in_state("trained"))), size


def _ranked(
    names: Sequence[str],
    answers: Sequence[AlignedLabels],
    asked: str | None,
    on: str,
    costs: Sequence[tuple[float | None, int | None]],
    medium: str,
) -> Comparison:
    scores = [each.scores(np.arange(len(each))) for each in answers]
    known = [metric for metric in scores[0] if all(metric in own for own in scores)]
    ranking = rank(answers, metric := ranking_metric(asked, known, answers[0].task.name))
    merits = [direction(metric) * each.value for each in ranking.scores]
    ranks = [1 + sum(other > own for other in merits) for own in merits]
    entries = [
        Entry(names[n], ranks[n], ranking.scores[n], scores[n], *costs[n]) for n in ranking.order
    ]
    pairs = [
        Pair(names[d.first], names[d.second], d.gap, d.p, d.p_holm) for d in ranking.differences
    ]
    beside = majority_baseline(answers[0]), published(answers[0].task, medium)
    return Comparison(metric, on, len(answers[0]), entries, pairs, *beside)
