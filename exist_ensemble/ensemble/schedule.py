"""Carry out a plan: which process trains which member, and in what order."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, partial
from itertools import groupby

import torch

from exist_ensemble.ensemble.folder import RunFolder
from exist_ensemble.ensemble.manifest import MANIFEST_FILE
from exist_ensemble.ensemble.plan import Plan, share_out
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.members.backbone import Backbone, open_backbone
from exist_ensemble.members.devices import Process, precision, this_process
from exist_ensemble.members.fitting import fit
from exist_ensemble.members.frozen import frozen_states
from exist_ensemble.members.member import Lesson
from exist_ensemble.members.tokens import log_truncated, tokenise
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe


def carry_out(plan: Plan, folder: RunFolder, resuming: bool, overwrite: bool) -> None:
    process, recipe = this_process(), plan.manifest.recipe
    backbone = cache(partial(open_backbone, recipe))
    for lesson in plan.lessons:  # before the folder is touched, so a bad backbone costs nothing
        if not resuming or folder.missing_files(lesson.member):
            backbone(lesson.member.language)
    with ExitStack() as held:
        process.on_main(lambda: held.enter_context(folder.locked()))
        process.on_main(lambda: folder.begin(plan.manifest, plan.tasks, overwrite))
        pending = [lesson for lesson in plan.lessons if folder.missing_files(lesson.member)]
        _check_shared(folder, pending, process)
        if process.is_main and (kept := len(plan.lessons) - len(pending)):
            log.info(f"Keeping {kept} finished of {len(plan.lessons)} members.")
        lessons, team = _assign(plan, pending, process)
        for language, group in groupby(lessons, key=lambda lesson: lesson.member.language):
            with accessing(folder.path, "write"):
                inputs = _inputs(plan, language, backbone(language), folder, team)
                for lesson in group:
                    _train(lesson, recipe, backbone(language), inputs, folder, team)
        process.wait()
        process.on_main(lambda: folder.finish(plan.tasks))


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
        lessons = share_out(pending, plan.manifest.recipe, process.count)[process.index]
        team, how = Process(process.device), "whole"
    if process.count > 1:
        log.info(f"Process {process.index} trains {len(lessons)} members, {how}.")
    if rows := [len(lesson.training) for lesson in lessons if len(lesson.training) < team.count]:
        raise ExistError(
            f"{min(rows)} training rows cannot feed {team.count} processes. Use fewer."
        )
    return lessons, team


def _inputs(
    plan: Plan, language: str, backbone: Backbone, folder: RunFolder, team: Process
) -> Sequence[torch.Tensor]:
    """A language's token ids, or the frozen layers' output for them."""
    recipe = plan.manifest.recipe
    tokens, truncated = tokenise(backbone.tokenizer, plan.texts[language])
    if team.is_main:
        log_truncated(backbone.tokenizer, language, truncated)
    if not recipe.trained_layers:
        return tokens
    dtype = precision(team.device, recipe.allows_bf16)
    cache_file = folder.frozen_states(language)
    return frozen_states(backbone, recipe.trained_layers, tokens, dtype, cache_file)


def _train(
    lesson: Lesson,
    recipe: Recipe,
    backbone: Backbone,
    inputs: Sequence[torch.Tensor],
    folder: RunFolder,
    team: Process,
) -> None:
    member = lesson.member
    fitted = fit(lesson, recipe, backbone, inputs, folder.checkpoints(member), team)
    if not team.is_main:
        return
    with folder.drafting(member) as draft:
        fitted.save(draft, recipe.save_dtype)
    shutil.rmtree(folder.checkpoints(member))
    kept = fitted.validation
    log.info(f"{member.path}: kept epoch {kept.epoch}, validation accuracy {kept.accuracy:.3f}.")
    if kept.classes_predicted == 1:
        log.warning(
            f"{member.path} predicts one class for every validation row, so it has learned "
            "nothing. Try more epochs, more rows or another training.learning_rate."
        )
