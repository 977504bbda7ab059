"""Carry out plans: check the backbones, train the members that the run lacks, and fit the vote."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from exist_ensemble.cache import cache_limit, prune_cache
from exist_ensemble.ensemble.member import MemberSpec
from exist_ensemble.errors import ExistError, accessing, is_out_of_memory
from exist_ensemble.files import locked
from exist_ensemble.models import kind_of
from exist_ensemble.models.fitted import MemberSplit, TrainingData
from exist_ensemble.models.kind import Kind
from exist_ensemble.processes import ProcessGroup, this_process
from exist_ensemble.progress import log
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.replacement import Replacement
from exist_ensemble.training.augmentation import augmented
from exist_ensemble.training.finalise import finalise
from exist_ensemble.training.hardware import workers_asked_for
from exist_ensemble.training.job import Job, too_little_memory
from exist_ensemble.training.plan import Plan
from exist_ensemble.training.schedule import run_jobs
from exist_ensemble.training.series import Series, tracking


def train_plans(
    plans: Sequence[Plan], run: Path, overwrite: bool, series: Series | None = None
) -> Path:
    limit, plans, _ = cache_limit(), [*map(augmented, plans)], workers_asked_for()
    present, processes = RunFolder(run), this_process()
    for plan in plans:
        present.kept(plan.name, plan.group, overwrite)
    is_replaced = any(present.is_changed_by(plan.name, plan.group) for plan in plans)
    replacement = Replacement(present)
    folder = replacement.folder if is_replaced else present
    # Before anything is touched, so that a bad backbone costs nothing.
    latest = folder if is_replaced and replacement.is_begun else present
    checked = [_check(latest, plan, overwrite) for plan in plans]
    busy = (
        f"Another training is writing to {run}. Wait for it to end, or train into another folder."
    )
    with ExitStack() as held, accessing(run, "write"):
        processes.on_main(lambda: held.enter_context(locked(run, busy)))
        if is_replaced:
            processes.on_main(replacement.begin)
        for plan, _ in checked:
            processes.on_main(partial(folder.begin, plan.name, plan.group, plan.tasks, overwrite))
        for plan, kinds in checked:
            jobs = _jobs(plan, kinds, folder, run, series)
            specs = [split.member.spec for split in plan.splits]
            encoders = sum(not kind_of(spec, plan.group.recipe).is_cheap for spec in specs)
            run_jobs(jobs, encoders, len(specs), plan.group.recipe)
            processes.gather(None)
            processes.on_main(partial(finalise, plan, folder))
        if is_replaced:
            processes.on_main(replacement.finish)
    prune_cache(limit)
    return run


def _check(folder: RunFolder, plan: Plan, overwrite: bool) -> tuple[Plan, dict[MemberSpec, Kind]]:
    """The plan with its backbones' revisions, and the kinds of the members to train."""
    old, kinds = folder.manifest().groups.get(plan.name), {}
    revisions = dict(old.revisions) if old and old.members_kept_by(plan.group) else {}
    kept = folder.kept(plan.name, plan.group, overwrite)
    for spec in dict.fromkeys(s.member.spec for s in plan.splits if s.member not in kept):
        kinds[spec] = kind_of(spec, plan.group.recipe, revisions.get(spec.backbone))
        try:
            if revision := kinds[spec].check():
                revisions[spec.backbone] = revision
        except Exception as error:
            if is_out_of_memory(error):
                raise too_little_memory(spec) from error
            raise
        own = [split for split in plan.splits if split.member.spec == spec]
        kinds[spec].check_posts(plan.posts_for(spec), own)
    return replace(plan, group=plan.group.model_copy(update={"revisions": revisions})), kinds


def _jobs(
    plan: Plan,
    kinds: Mapping[MemberSpec, Kind],
    folder: RunFolder,
    run: Path,
    series: Series | None,
) -> list[Job]:
    """`folder` is where the members go: the `run` itself, or its replacement."""
    jobs, data = [], dict[MemberSpec, TrainingData]()
    work = series.shared if series else folder.work / plan.name
    for split in _lacking(plan, folder):
        if (spec := split.member.spec) not in data:
            posts = plan.posts_for(spec), plan.unlabelled_for(spec)
            data[spec] = TrainingData(*posts, plan.corpus.auxiliary, work, ProcessGroup())
        tracked = replace(split, tracking=tracking(split.member, folder, run, series))
        jobs.append(Job(kinds[spec], data[spec], tracked, folder))
    this_process().gather(None)  # so that no process clears a curve that another has begun
    return jobs


def _lacking(plan: Plan, folder: RunFolder) -> list[MemberSplit]:
    lacking, processes = folder.lacking([split.member for split in plan.splits]), this_process()
    view = bool(folder.manifest().groups), [member.path for member in lacking]
    if any(other != view for other in processes.gather(view)):
        raise ExistError(
            f"The processes do not all see the same {folder.path}. On several machines, put the "
            "run folder on a file system that they share."
        )
    if processes.is_main and (kept := len(plan.splits) - len(lacking)):
        log.info(f"Keeping {kept} finished of {len(plan.splits)} members.")
    return [split for split in plan.splits if split.member in lacking]
