"""Carry out a plan. Every task and kind takes one path: augment, prepare, fit, refit, save."""

import gc
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from exist_ensemble.cache import cache_limit, prune_cache
from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.errors import ExistError, accessing, is_out_of_memory
from exist_ensemble.files import atomic_write, locked
from exist_ensemble.models import kind_of
from exist_ensemble.models.fitted import Fit, Fitted, MemberSplit, TrainingData
from exist_ensemble.models.kind import Kind
from exist_ensemble.processes import ProcessGroup, this_process
from exist_ensemble.progress import log
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.member_files import HeldOutScores
from exist_ensemble.run.timing import record_seconds
from exist_ensemble.training.augmentation import augmented
from exist_ensemble.training.finalise import finalise
from exist_ensemble.training.plan import Plan
from exist_ensemble.training.schedule import own_share
from exist_ensemble.training.series import Series, tracking


def train_plans(
    plans: Sequence[Plan], run: Path, overwrite: bool, series: Series | None = None
) -> Path:
    folder, limit, plans = RunFolder(run), cache_limit(), [*map(augmented, plans)]
    kept = [folder.kept(plan.name, plan.group, overwrite) for plan in plans]
    # Before the folder is touched, so that a bad backbone costs nothing.
    checked, processes = [*map(partial(_check, folder), plans, kept)], this_process()
    busy = (
        f"Another training is writing to {run}. Wait for it to end, or train into another folder."
    )
    with ExitStack() as held, accessing(run, "write"):
        processes.on_main(lambda: held.enter_context(locked(run, busy)))
        for plan, _ in checked:
            processes.on_main(partial(folder.begin, plan.name, plan.group, plan.tasks, overwrite))
        for plan, kinds in checked:
            splits, together = own_share(plan, kinds, folder, processes)
            for spec, own in groupby(splits, key=lambda split: split.member.spec):
                with _with_memory_for(spec):
                    _train_members(plan, kinds[spec], list(own), folder, together, series)
            processes.gather(None)
            processes.on_main(partial(finalise, plan, folder))
    prune_cache(limit)
    return run


def _check(
    folder: RunFolder, plan: Plan, kept: list[Member]
) -> tuple[Plan, dict[MemberSpec, Kind]]:
    """The plan with its backbones' revisions, and the kinds of the members to train."""
    old, kinds = folder.manifest().groups.get(plan.name), {}
    revisions = dict(old.revisions) if old and old.members_kept_by(plan.group) else {}
    for spec in dict.fromkeys(s.member.spec for s in plan.splits if s.member not in kept):
        kinds[spec] = kind_of(spec, plan.group.recipe, revisions.get(spec.backbone))
        with _with_memory_for(spec):
            if revision := kinds[spec].check():
                revisions[spec.backbone] = revision
        if spec.is_keyed:
            own = [split for split in plan.splits if split.member.spec == spec]
            kinds[spec].check_keys(plan.texts_for(spec)[0], own)
    return replace(plan, group=plan.group.model_copy(update={"revisions": revisions})), kinds


def _train_members(
    plan: Plan,
    kind: Kind,
    splits: list[MemberSplit],
    folder: RunFolder,
    together: ProcessGroup,
    series: Series | None,
) -> None:
    start = time.monotonic()
    work = series.work_for(plan, kind.spec) if series else folder.work / plan.name
    texts, unlabelled = plan.texts_for(kind.spec)
    fit = kind.prepare(TrainingData(texts, unlabelled, plan.corpus, work, together))
    for split in splits:
        checkpoints = folder.checkpoints(split.member)
        tracked = replace(split, tracking=tracking(split.member, folder, series))
        if split.member.refit:
            scores = _first_fit(fit, tracked, folder, together)
            fitted = fit(_on_all_rows(split, scores.validation.epoch), checkpoints / "all")
        else:
            scores = _scores(split, fitted := fit(tracked, checkpoints))
        if together.is_main:
            record_seconds(folder, split.member, time.monotonic() - start)
            _save(split.member, fitted, scores, folder)
            if checkpoints.exists():  # a member with one epoch, or none, writes no checkpoint
                shutil.rmtree(checkpoints)
        del fitted
        gc.collect()  # the Trainer's cycles hold the optimiser, on the device
        start = time.monotonic()


def _first_fit(
    fit: Fit, split: MemberSplit, folder: RunFolder, together: ProcessGroup
) -> HeldOutScores:
    """The scores that a refitted member keeps. An earlier command may have left them."""
    path = folder.first_fit(split.member)
    if not path.exists():
        scores = _scores(split, fit(split, folder.checkpoints(split.member)))
        if together.is_main:
            with atomic_write(path) as draft:
                scores.write(draft)
        gc.collect()
    together.gather(None)
    return HeldOutScores.read(path)


def _on_all_rows(split: MemberSplit, epoch: int) -> MemberSplit:
    """`epoch` is the one that the first fit kept."""
    log.info(f"{split.member.path}: training again, on its held-out rows too.")
    before = split.member.training
    epochs = min(epoch, before.num_train_epochs)
    training = before.model_copy(update={"num_train_epochs": epochs, "metric_for_best_model": None})
    rows = {**split.training, **split.validation, **split.withheld}
    return replace(split, member=replace(split.member, training=training), training=rows)


def _scores(split: MemberSplit, fitted: Fitted) -> HeldOutScores:
    return HeldOutScores(fitted.validation, np.array(split.held_out), fitted.probabilities)


def _save(member: Member, fitted: Fitted, scores: HeldOutScores, folder: RunFolder) -> None:
    name, kept = member.path, scores.validation
    with atomic_write(folder.path / name, beside=folder.work / "drafts") as draft:
        fitted.write(draft)
        scores.write(draft)
    log.info(f"{name}: kept epoch {kept.epoch}, {kept.summary()}.")
    if kept.classes_predicted == 1:
        log.warning(
            f"{name} predicts one class for every validation row, so it has learned "
            "nothing. Try more epochs, more rows or another training.learning_rate."
        )


@contextmanager
def _with_memory_for(spec: MemberSpec) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise ExistError(
            f"There is too little memory to train {spec.backbone}. Halve training.per_device_train_"
            "batch_size and double training.gradient_accumulation_steps, lower max_length or "
            f"trained_layers, or give {spec.key} a smaller encoder."
        ) from error
    gc.collect()  # lets go of mapped files, which Windows cannot delete
