"""Train several members at once, in worker processes that each see one device."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from queue import SimpleQueue

from exist_ensemble.ensemble.member import MemberSpec
from exist_ensemble.errors import ExistError
from exist_ensemble.progress import log
from exist_ensemble.training.hardware import Device
from exist_ensemble.training.job import Job, too_little_memory
from exist_ensemble.training.worker import Exited, Finished, Logged, Message, Worker

_WORKER_BYTES = 1e9  # its libraries, or its context on a card


@dataclass(frozen=True)
class _Running:
    job: Job
    device: Device
    is_last_try: bool
    """Whether it has the device to itself, because it failed beside others."""


class Pool:
    """The longest job that fits goes first, to the device with the fewest workers."""

    def __init__(self, devices: Sequence[Device], workers: int, threads: int) -> None:
        self._devices, self._workers, self._threads = devices, workers, threads
        self._inbox = SimpleQueue[tuple[Worker, Message]]()
        self._waiting: list[Job] = []
        self._running: dict[Worker, _Running] = {}
        self._idle: dict[Worker, Device] = {}
        self._most: dict[MemberSpec, int] = {}
        """Workers on a device, where one of them has a spec that has run out of memory."""
        self._deaths = Counter[Job]()
        self._logged: set[str] = set()

    def run(self, jobs: Sequence[Job]) -> None:
        self._waiting = sorted(jobs, key=lambda job: -job.cost * (self._workers > 1))
        try:
            self._start_what_fits()
            while self._running:
                worker, message = self._inbox.get()
                if worker in self._running:  # and not one that was stopped
                    self._handle(worker, message)
        finally:
            for worker in (*self._running, *self._idle):
                worker.stop()

    def _handle(self, worker: Worker, message: Message) -> None:
        match message:
            case Logged(level, text):
                if text not in self._logged:  # each worker prepares the same things
                    self._logged.add(text)
                    log.log(level, text)
            case Finished(None):
                self._idle[worker] = self._running.pop(worker).device
                self._start_what_fits()
            case Finished(MemoryError()):
                self._repeat(worker, None)
            case Finished(Exception() as error):
                raise error
            case Exited(status):
                self._repeat(worker, status)
            case epoch if on_epoch := self._running[worker].job.split.tracking.on_epoch:
                on_epoch(epoch)  # type: ignore[arg-type]

    def _repeat(self, worker: Worker, status: int | None) -> None:
        """Without a `status`, it ran out of memory. So may one that the system kills again."""
        worker.stop()
        failed = self._running.pop(worker)
        job, spec = failed.job, failed.job.member.spec
        self._deaths[job] += status is not None
        if status is not None and self._deaths[job] == 1:
            log.warning(f"{job.member.path}: its worker ended with status {status}. Resuming it.")
        elif not failed.is_last_try:
            self._most[spec] = max(1, len(self._jobs_on(failed.device)))
            cause = "ran out of memory" if status is None else "lost its worker again"
            log.warning(
                f"{job.member.path} {cause}. Resuming it with at most {self._most[spec] - 1} "
                "beside it."
            )
        elif status is None:
            raise too_little_memory(spec)
        else:
            raise ExistError(
                f"The worker for {job.member.path} keeps ending with status {status}, even alone. "
                f"If that is -9, the system killed it: {too_little_memory(spec)}"
            )
        self._waiting.insert(0, job)
        self._start_what_fits()

    def _start_what_fits(self) -> None:
        for job in list(self._waiting):
            fitting = [device for device in self._devices if self._fits(job, device)]
            if fitting and len(self._running) < self._workers:
                self._start(job, min(fitting, key=lambda device: len(self._jobs_on(device))))
        while self._idle:
            self._idle.popitem()[0].stop()

    def _fits(self, job: Job, device: Device) -> bool:
        jobs = [*self._jobs_on(device), job]
        memory = sum(_WORKER_BYTES + each.kind.training_memory(each.split) for each in jobs)
        most = min(self._most.get(each.member.spec, len(jobs)) for each in jobs)
        return len(jobs) == 1 or (memory <= device.memory and len(jobs) <= most)

    def _start(self, job: Job, device: Device) -> None:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(self._threads))
        worker = next((each for each, own in self._idle.items() if own is device), None)
        worker = worker or Worker({"CUDA_VISIBLE_DEVICES": device.card, **threads}, self._inbox)
        self._idle.pop(worker, None)
        self._waiting.remove(job)
        self._running[worker] = _Running(job, device, self._most.get(job.member.spec) == 1)
        worker.send(job)

    def _jobs_on(self, device: Device) -> list[Job]:
        return [each.job for each in self._running.values() if each.device is device]
