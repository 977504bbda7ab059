"""Which rows each member trains on, and which it holds out."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from exist_ensemble.data.splits.holdout import (
    MIN_CLASS_ROWS,
    common_holdout,
    folds,
    stratified_split,
)
from exist_ensemble.data.splits.labelled import Labelled, Row
from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.models.fitted import MemberSplit
from exist_ensemble.recipe import Recipe


def split_rows(members: Sequence[Member], data: Labelled, recipe: Recipe) -> list[MemberSplit]:
    wordings = [row.wording for row in data.own if recipe.holdout != "own"]
    strata = [" ".join([row.language, *row.labels.values()]) for row in data.own]
    holdouts: dict[int | None, set[int]] = {}
    if recipe.holdout == "common":
        share = recipe.validation_share
        holdouts = {None: {*data.held_out} or common_holdout(wordings, strata, share)}
    elif isinstance(recipe.holdout, int):
        holdouts = dict(enumerate(folds(wordings, strata, recipe.holdout), start=1))
    return [_split(m, data, holdouts.get(m.fold), recipe) for m in members]


def _split(
    member: Member, data: Labelled, holdout: Collection[int] | None, recipe: Recipe
) -> MemberSplit:
    every = enumerate([*data.own, *data.extra])
    rows = {number: row for number, row in every if row.language in member.spec.languages}
    targets = _targets(member, rows, recipe.soft_labels)
    own = {number: target for number, target in targets.items() if number < len(data.own)}
    if not recipe.apart:  # whose kind has checked its rows, and may allow a label that has none
        _check_classes(member, own.values(), data)
    if holdout is None:
        strata = {n: target if isinstance(target, int) else 0 for n, target in own.items()}
        sides = stratified_split(strata, recipe.validation_share, member.seed)
        first = {rows[number].wording: number for number in reversed(own)}
        is_held = {number: first[rows[number].wording] in sides[1] for number in own}
        order = [number for side in sides for number in side]
        training = {number: own[number] for number in order if not is_held[number]}
        holdout = validation = {number: own[number] for number in order if is_held[number]}
    else:
        training = {number: target for number, target in own.items() if number not in holdout}
        validation = {number: target for number, target in own.items() if number in holdout}
    if not (training and validation):
        raise ExistError(
            f"{data.path} has too few distinct texts for {member.path}: of its {len(own)} rows, "
            f"{len(validation)} would be held out. Add rows, or change holdout or validation_share."
        )
    withheld = {n: target for n, target in targets.items() if data.originals.get(n) in holdout}
    training |= {n: target for n, target in targets.items() if not (n in own or n in withheld)}
    held_out = [number for number in rows if number in holdout]
    return MemberSplit(member, training, validation, held_out, withheld)


def _targets(member: Member, rows: Mapping[int, Row], soft: bool) -> dict[int, Any]:
    """For the rows that teach the member something. One class is given by its number."""
    head = member.head
    weights = {
        n: head.target({t.name: row.shares(t) for t in head.tasks}) for n, row in rows.items()
    }
    weights = {number: target for number, target in weights.items() if target.any()}
    if head.is_plain and not soft:
        return {number: int(target[0].argmax()) for number, target in weights.items()}
    if member.training.label_smoothing_factor:
        raise ExistError(
            f"{member.path} learns soft labels or several labels, which label smoothing is not "
            "for. Set training.label_smoothing_factor to 0."
        )
    return {number: target.astype(np.float32) for number, target in weights.items()}


def _check_classes(member: Member, targets: Iterable[Any], data: Labelled) -> None:
    counts = np.zeros(len(member.head.classes), int)
    for target in targets:
        counts[target if isinstance(target, int) else target[0] > 0] += 1
    if counts.min() < MIN_CLASS_ROWS:
        raise ExistError(
            f"{data.path}: the {member.serves[-1]} class {member.head.classes[counts.argmin()]!r} "
            f"is too small to split in {listed(member.spec.languages)}: expected at least "
            f"{MIN_CLASS_ROWS} rows, found {counts.min()}. Add rows, or train without this task "
            "or language."
        )
