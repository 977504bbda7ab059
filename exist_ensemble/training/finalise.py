"""What follows once a training's members are all there: fit the vote, score it, and record both."""

from collections.abc import Collection
from dataclasses import replace
from itertools import product, takewhile

import numpy as np
from numpy.typing import ArrayLike

from exist_ensemble.data.labels.columns import label_set, numbered
from exist_ensemble.data.posts import content_hash
from exist_ensemble.ensemble.calibration import estimate, fit_rules
from exist_ensemble.ensemble.held_out import HeldOut, voter_means
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Indices, Probabilities
from exist_ensemble.progress import log
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.held_out_labels import HeldOutLabels, save_labels
from exist_ensemble.run.member_files import PROBABILITIES_FILE, HeldOutScores
from exist_ensemble.scoring.aligned import Labels
from exist_ensemble.training.plan import Plan

_LOGGED = {
    "accuracy": "accuracy",
    "instance_f1": "instance F1",
    "macro_f1": "macro-F1",
    "calibration_error": "calibration error",
}


def finalise(plan: Plan, folder: RunFolder) -> None:
    saved = (manifest := folder.manifest()).groups[plan.name]
    # A command that trains nothing, and asks for no other vote, leaves a run's answers as they are.
    is_trained = {*plan.tasks} <= {*manifest.in_state("trained")}
    is_settled = is_trained and saved.recipe.vote == plan.group.recipe.vote
    left_out = saved.left_out if is_settled else _left_out(plan, folder)
    plan = replace(plan, group=plan.group.model_copy(update={"left_out": left_out}))
    fitted = _vote(plan, folder)
    for task in plan.tasks:
        save_labels(
            folder.path, task, held_out_labels(plan, task, _held_out_rows(plan, folder, task))
        )
    # The recipe's vote may be a new one, which takes effect together with its rules.
    update = {"recipe": plan.group.recipe, "left_out": left_out, **fitted}
    folder.finish(plan.name, saved.model_copy(update=update), plan.tasks)


def read_held_out(plan: Plan, folder: RunFolder, names: list[str]) -> HeldOut:
    """With folds, a voter's answer for a row comes from the one member that held it out."""
    outputs = saved_outputs(folder, plan.group.members_of(names), plan.splits[0].held_out)
    tasks, rows = [*map(plan.group.task, names)], plan.rows
    gold = {task.name: numbered(task, [row.labels[task.name] for row in rows]) for task in tasks}
    languages = np.array([row.language for row in rows])
    held = np.unique(np.concatenate([own for _, own, _ in outputs]))
    return HeldOut(languages, gold, voter_means(tasks, len(rows), outputs), tasks)[held]


def saved_outputs(
    folder: RunFolder, members: list[Member], rows: ArrayLike
) -> list[tuple[Member, Indices, Probabilities]]:
    """Each member, the rows that it held out, and its probabilities for them.

    `rows` are those of a member that is too old to have recorded its own.
    """
    return [
        (member, own.rows if len(own.rows) else np.array(rows), own.probabilities.astype(float))
        for member, own in _saved(folder, members).items()
    ]


def held_out_labels(plan: Plan, name: str, among: Collection[int] = ()) -> HeldOutLabels:
    """For the rows that any of the task's members holds out, or for those `among` them."""
    task, splits = plan.group.task(name), [s for s in plan.splits if name in s.member.serves]
    numbers = sorted({row for s in splits for row in s.held_out if not among or row in among})
    rows = [plan.rows[number] for number in numbers]
    hard = Labels.of_sets(task.labels, (label_set(task, row.labels[name]) for row in rows)).hard
    soft = np.array([row.soft.get(name, [0] * len(task.labels)) for row in rows], np.float64)
    languages = np.array([plan.group.languages.index(row.language) for row in rows])
    # Members with their own splits are scored in another way, even on the same rows.
    own = ["own"] * (plan.group.recipe.holdout == "own" or name in plan.group.recipe.apart)
    digest = bytes.fromhex(content_hash([row.wording for row in rows], hard.tolist(), *own))
    return HeldOutLabels(np.array(numbers), languages, Labels(hard, soft), digest)


def _left_out(plan: Plan, folder: RunFolder) -> tuple[str, ...]:
    """The voters that have learned nothing, wherever others can answer in their place."""
    manifest = folder.record(folder.manifest(), {})
    entries = {member: manifest.entry(member) for member in plan.group.every_member}
    constant = {m.voter: m for m, own in entries.items() if own and own.validation.is_constant}
    sound = [member for member, own in entries.items() if own and member.voter not in constant]
    answered = {pair for m in sound for pair in product(m.serves, m.spec.languages)}
    left_out = [
        v for v, m in constant.items() if answered >= {*product(m.serves, m.spec.languages)}
    ]
    for voter in (voter for voter, m in constant.items() if {*m.serves} & {*plan.tasks}):
        outcome = "it has no vote" if voter in left_out else "no other member can take its place"
        log.warning(
            f"{voter} predicts one class for every validation row, and {outcome}. Try more "
            "epochs, more rows or another training.learning_rate."
        )
    return tuple(left_out)


def _held_out_rows(plan: Plan, folder: RunFolder, task: str) -> set[int]:
    """Those that its voters saved probabilities for, where each has a split of its own."""
    if plan.group.recipe.holdout != "own":
        return set()
    paths = ((m, folder.path / m.path / PROBABILITIES_FILE) for m in plan.group.members_of([task]))
    saved = _saved(folder, [member for member, path in paths if path.exists()])
    return {row for scores in saved.values() for row in scores.rows.tolist()}


def _vote(plan: Plan, folder: RunFolder) -> dict[str, object]:
    recipe = plan.group.recipe
    tasks = list(takewhile(lambda t: not folder.lacking(plan.group.members_of([t])), recipe.tasks))
    files = (folder.path / m.path / PROBABILITIES_FILE for m in plan.group.members_of(tasks))
    if recipe.holdout == "own" or not tasks or not all(file.exists() for file in files):
        return {"rules": {}, "validation": {}}
    validation = estimate(held_out := read_held_out(plan, folder, tasks), recipe.vote)
    for task, scores in validation.items():
        shown = (f"{words} {scores[key]:.3f}" for key, words in _LOGGED.items() if key in scores)
        log.info(f"{task}: the vote on {scores['rows']:,} held-out rows: {', '.join(shown)}.")
    return {"rules": fit_rules(held_out, recipe.vote), "validation": validation}


def _saved(folder: RunFolder, members: list[Member]) -> dict[Member, HeldOutScores]:
    manifest = folder.manifest()
    return {m: HeldOutScores.read(folder.path / m.path, manifest.entry(m)) for m in members}
