"""A run's answers for its held-out rows, from the probabilities that its members saved."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from exist_ensemble.ensemble.calibration import cross_fitted
from exist_ensemble.ensemble.held_out import HeldOut, voter_means
from exist_ensemble.ensemble.vote import Answers, MemberProbabilities, Probabilities, Rule
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.held_out_labels import HeldOutLabels
from exist_ensemble.run.task_group import TaskGroup
from exist_ensemble.scoring.aligned import AlignedLabels, Labels
from exist_ensemble.tasks import Task
from exist_ensemble.training.finalise import saved_outputs


def held_out_answers(
    run: Path, group: TaskGroup, labels: Mapping[str, HeldOutLabels]
) -> dict[str, AlignedLabels]:
    """For the group's tasks in `labels`. No row is answered by a member or rule fitted to it."""
    tasks = [group.task(name) for name in group.recipe.tasks if name in labels]
    outputs = saved_outputs(RunFolder(run), group.members_of(labels), labels[tasks[0].name].rows)
    means = voter_means(tasks, 1 + max(rows.max() for _, rows, _ in outputs), outputs)
    by_voter = {
        name: {voter: p[labels[name].rows] for voter, p in voters.items()}
        for name, voters in means.items()
    }
    if group.recipe.holdout == "own":
        return {t.name: _out_of_bag(t, labels[t.name].gold, by_voter[t.name]) for t in tasks}
    languages = np.array(group.languages)[labels[tasks[0].name].languages]
    gold = {task.name: _numbered(task, labels[task.name].gold) for task in tasks}
    answers = cross_fitted(HeldOut(languages, gold, by_voter, tasks), group.recipe.vote)
    return {t.name: _aligned(t, labels[t.name].gold, answers[t.name]) for t in tasks}


def metrics_of(group: TaskGroup, name: str, gold: Labels) -> list[str]:
    """Those that a task's held-out answers will have."""
    task = group.task(name)
    task, gold = _alone(task, gold) if group.recipe.holdout == "own" else (task, gold)
    answers = Labels(gold.hard, np.full(gold.soft.shape, 0.5))
    return list(AlignedLabels(task, gold, answers).scores(np.arange(len(gold.hard))))


def _alone(task: Task, gold: Labels) -> tuple[Task, Labels]:
    """The task without its parent, and the labels of its own classes."""
    own = Labels(gold.hard[:, task.first_class :], gold.soft[:, task.first_class :])
    return replace(task, parent=None, refines=None), own


def _out_of_bag(task: Task, gold: Labels, voters: Mapping[str, Probabilities]) -> AlignedLabels:
    """Where members split the rows each in its own way, those that held a row out answer it.

    A parent's members may have learned that row, so a child is scored where it truly applies.
    """
    alone, gold = _alone(task, gold)
    rows = np.flatnonzero(gold.hard.any(axis=1) | (not task.parent))
    mean = np.nanmean([each[rows] for each in voters.values()], axis=0, keepdims=True)
    answers = Rule(majority=False).answers(MemberProbabilities("", [""], mean, task.multi_label))
    return _aligned(alone, gold[rows.tolist()], answers)


def _numbered(task: Task, gold: Labels) -> np.ndarray:
    if task.multi_label:
        return gold.hard.astype(np.intp)
    return np.where(gold.hard.any(axis=1), gold.hard.argmax(axis=1), -1)


def _aligned(task: Task, gold: Labels, answers: Answers) -> AlignedLabels:
    winners = answers.winners
    hard = winners > 0 if task.multi_label else np.eye(len(task.labels), dtype=bool)[winners]
    return AlignedLabels(task, gold, Labels(hard, answers.scores))
