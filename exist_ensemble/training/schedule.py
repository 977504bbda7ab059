"""Which process trains which member: this one, its workers, or the others of a launch."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from threadpoolctl import threadpool_limits

from exist_ensemble.errors import ExistError, is_out_of_memory
from exist_ensemble.processes import ProcessGroup, is_launched, this_process
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe
from exist_ensemble.training.hardware import Hardware, find_hardware, workers_asked_for
from exist_ensemble.training.job import Job, JobRunner, too_little_memory
from exist_ensemble.training.pool import Pool

_WORTH_WORKERS = 300  # a cost that one core gets through while they would start


def run_jobs(jobs: Sequence[Job], encoders: int, members: int, recipe: Recipe) -> None:
    """`members` and `encoders` count finished ones too, so that a training resumes as it began."""
    processes = this_process()
    if members < processes.count:
        _run_together(jobs, recipe, processes)
        return
    if processes.count > 1:
        jobs = assign(jobs, processes.count)[processes.index]
        log.info(f"Process {processes.index} trains {len(jobs)} members, whole.")
    if not (jobs and encoders):
        _run_here(jobs)
        return
    hardware = find_hardware(recipe)
    # Threads change the rounding, so they follow from the members and never from the workers.
    threads = max(1, hardware.cores * processes.count // max(encoders, processes.count))
    if jobs[0].split.tracking.on_epoch:  # whose caller takes the members' epochs in order
        workers, threads = 1, hardware.cores
    else:
        workers = min(len(jobs), workers_asked_for() or _workers_for(jobs, hardware, threads))
    # The Trainer would take every card that it sees, and every process of a launch.
    if workers > 1 or hardware.devices[1:] or is_launched():
        log.info(f"Training {len(jobs)} members, up to {workers} at once.")
        Pool(hardware.devices, workers, threads).run(jobs)
    else:
        with _limited_to(threads):
            _run_here(jobs)


def assign(jobs: Sequence[Job], count: int) -> list[list[Job]]:
    """Each launched process's jobs, in their given order, with about equal work for each."""
    shares: list[list[Job]] = [[] for _ in range(count)]
    for job in sorted(jobs, key=lambda job: -job.cost):
        min(shares, key=lambda share: sum(each.cost for each in share)).append(job)
    return [sorted(share, key=jobs.index) for share in shares]


def _workers_for(jobs: Sequence[Job], hardware: Hardware, threads: int) -> int:
    if sum(job.cost for job in jobs) < _WORTH_WORKERS:
        return 1
    return hardware.workers if hardware.devices[0].card else max(1, hardware.workers // threads)


def _run_together(jobs: Sequence[Job], recipe: Recipe, processes: ProcessGroup) -> None:
    """Data-parallel, where a launch has more processes than there are members."""
    others = processes.count - 1
    log.info(f"Process {processes.index} trains {len(jobs)} members, data-parallel with {others}.")
    if rows := [len(job.split.training) for job in jobs if len(job.split.training) <= others]:
        raise ExistError(
            f"{min(rows)} training rows cannot feed {processes.count} processes. Use fewer."
        )
    if recipe.adaptation:  # whose result is cached, and so must not depend on the processes
        hardware, alone = find_hardware(recipe), [replace(job, only_prepares=True) for job in jobs]
        processes.on_main(lambda: Pool(hardware.devices, 1, hardware.cores).run(alone))
    _run_here([replace(job, data=replace(job.data, processes=processes)) for job in jobs])


def _run_here(jobs: Sequence[Job]) -> None:
    with closing(JobRunner()) as run:
        for job in jobs:
            try:
                run(job)
            except Exception as error:
                if is_out_of_memory(error):
                    raise too_little_memory(job.member.spec) from error
                raise


@contextmanager
def _limited_to(threads: int) -> Iterator[None]:
    import torch

    usual = torch.get_num_threads()
    try:
        with threadpool_limits(threads):
            torch.set_num_threads(threads)
            yield
    finally:
        torch.set_num_threads(usual)
