"""Carry out a plan: which process trains which member, and in what order."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from itertools import groupby

from exist_ensemble.ensemble.conclusion import conclude
from exist_ensemble.ensemble.folder import RunFolder
from exist_ensemble.ensemble.lessons import share_out
from exist_ensemble.ensemble.manifest import MANIFEST_FILE
from exist_ensemble.ensemble.plan import Plan
from exist_ensemble.ensemble.preparation import Teacher, adapt, teacher
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.members.adaptation import check_adaptable
from exist_ensemble.members.backbone import Backbone, open_backbone
from exist_ensemble.members.devices import Process, this_process
from exist_ensemble.members.member import Base, Lesson
from exist_ensemble.progress import log

Backbones = Callable[[Base], Backbone]


def carry_out(
    plans: Sequence[Plan], folder: RunFolder, resuming: Sequence[bool], overwrite: bool
) -> None:
    # Before the folder is touched, so that a bad backbone costs nothing.
    backbones = [
        _checked(plan, folder, resumes) for plan, resumes in zip(plans, resuming, strict=True)
    ]
    with ExitStack() as held:
        this_process().on_main(lambda: held.enter_context(folder.locked()))
        for plan in plans:
            this_process().on_main(
                partial(folder.begin, plan.name, plan.part, plan.tasks, overwrite)
            )
        for plan, backbone in zip(plans, backbones, strict=True):
            _train_part(plan, backbone, folder)


def _checked(plan: Plan, folder: RunFolder, resumes: bool) -> Backbones:
    backbone = cache(partial(open_backbone, max_length=plan.part.recipe.max_length))
    for lesson in plan.lessons:
        pending = not resumes or folder.missing_files(lesson.member)
        if pending and not lesson.member.base.is_ngrams:
            opened = backbone(lesson.member.base)
            if plan.part.recipe.adaptation:
                check_adaptable(opened)
    return backbone


def _train_part(plan: Plan, backbone: Backbones, folder: RunFolder) -> None:
    process = this_process()
    pending = [lesson for lesson in plan.lessons if folder.missing_files(lesson.member)]
    _check_shared(folder, pending, process)
    if process.is_main and (kept := len(plan.lessons) - len(pending)):
        log.info(f"Keeping {kept} finished of {len(plan.lessons)} members.")
    lessons, team = _assign(plan, pending, process)
    adapted = {
        base: adapt(plan, base, backbone(base), folder, process)
        for base in dict.fromkeys(lesson.member.base for lesson in pending)
        if not base.is_ngrams
    }
    for base, group in groupby(lessons, key=lambda lesson: lesson.member.base):
        with accessing(folder.path, "write"):
            teach = teacher(plan, base, adapted.get(base), folder, team)
            for lesson in group:
                _train(plan, lesson, teach, folder, team)
    process.wait()
    process.on_main(lambda: folder.finish(plan.name, plan.tasks, conclude(plan, folder)))


def _check_shared(folder: RunFolder, pending: Sequence[Lesson], process: Process) -> None:
    view = (folder.path / MANIFEST_FILE).is_file(), [lesson.member.path for lesson in pending]
    if any(other != view for other in process.gather(view)):
        raise ExistError(
            f"The processes do not all see the same {folder.path}. On several machines, put the "
            "run folder on a file system that they share."
        )


def _assign(plan: Plan, pending: list[Lesson], process: Process) -> tuple[list[Lesson], Process]:
    """This process's members, and its place among those who train each of them."""
    # All members count, not only pending ones, so a resumed run trains them as it began to.
    if len(plan.lessons) < process.count:
        lessons, team = pending, process
        how = f"data-parallel with {process.count - 1} more"
    else:
        lessons = share_out(pending, process.count)[process.index]
        team, how = Process(process.device), "whole"
    if process.count > 1:
        log.info(f"Process {process.index} trains {len(lessons)} members, {how}.")
    if rows := [len(lesson.training) for lesson in lessons if len(lesson.training) < team.count]:
        raise ExistError(
            f"{min(rows)} training rows cannot feed {team.count} processes. Use fewer."
        )
    return lessons, team


def _train(plan: Plan, lesson: Lesson, teach: Teacher, folder: RunFolder, team: Process) -> None:
    member, checkpoints = lesson.member, folder.checkpoints(plan.name, lesson.member)
    fitted = teach(lesson, checkpoints, team)
    if not team.is_main:
        return
    with folder.drafting(member) as draft:
        fitted.save(draft)
    if checkpoints.exists():  # a member with one epoch, or none, writes no checkpoint
        shutil.rmtree(checkpoints)
    kept = fitted.validation
    log.info(f"{member.path}: kept epoch {kept.epoch}, {kept.summary()}.")
    if kept.classes_predicted == 1:
        log.warning(
            f"{member.path} predicts one class for every validation row, so it has learned "
            "nothing. Try more epochs, more rows or another training.learning_rate."
        )
