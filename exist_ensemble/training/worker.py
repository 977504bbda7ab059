"""A process that trains the members sent to it, and the handle that the pool holds on it.

It is a program of its own, where `multiprocessing` would run the caller's script again.
"""

import gc
import logging
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from queue import SimpleQueue
from threading import Lock, Thread
from typing import IO

from exist_ensemble.errors import ExistError, is_out_of_memory
from exist_ensemble.models.fitted import Epoch
from exist_ensemble.processes import spare_the_collector, without_launch
from exist_ensemble.progress import log
from exist_ensemble.training.job import Job, JobRunner

_TAKEN = "busy or unavailable"  # CUDA's words for a card that admits only one process


@dataclass(frozen=True)
class Logged:
    level: int
    text: str


@dataclass(frozen=True)
class Finished:
    error: Exception | None = None


@dataclass(frozen=True)
class Exited:
    status: int


Message = Logged | Epoch | Finished | Exited


class Worker:
    """It ends when its standard input does, so it never outlives the process that started it."""

    def __init__(
        self, environment: Mapping[str, str], inbox: "SimpleQueue[tuple[Worker, Message]]"
    ) -> None:
        path = os.pathsep.join(entry or os.curdir for entry in sys.path)
        # Only one process can draw on a terminal, so a worker logs its progress.
        own = {"PYTHONPATH": path, "TTY_COMPATIBLE": "0", **environment}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=without_launch(os.environ) | own,
        )
        Thread(target=self._listen, args=(inbox,), daemon=True).start()

    def send(self, job: Job) -> None:
        assert self._process.stdin
        with suppress(OSError):  # it has died, and its `Exited` follows
            _send(self._process.stdin, pickle.dumps(_telling(job, None)))

    def stop(self) -> None:
        """At once, since a training survives a kill at any moment."""
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _listen(self, inbox: "SimpleQueue[tuple[Worker, Message]]") -> None:
        assert self._process.stdout
        with self._process.stdout as messages, suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put((self, pickle.load(messages)))
        inbox.put((self, Exited(self._process.wait())))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the pool hears Ctrl-C too, and stops it
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a library may print
    jobs, run, lock = SimpleQueue[bytes](), JobRunner(), Lock()

    def tell(message: Message) -> None:
        with lock:
            _send(outgoing, message)

    Thread(target=_receive, args=(incoming, jobs), daemon=True).start()
    log.addHandler(_Forwarding(tell))
    log.setLevel(logging.INFO)
    log.propagate = False
    spare_the_collector()
    if os.environ.get("CUDA_VISIBLE_DEVICES"):  # where a member takes only seconds
        resolve_name("transformers:Trainer")
        gc.freeze()  # or the two collections that each member causes would visit those modules
    while True:
        try:
            run(_telling(pickle.loads(jobs.get()), tell))
        except Exception as error:
            tell(Finished(_portable(error)))
        else:
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()  # for the workers beside it
            tell(Finished())


class _Forwarding(logging.Handler):
    def __init__(self, tell: Callable[[Message], None]) -> None:
        super().__init__()
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        self._tell(Logged(record.levelno, record.getMessage()))


def _receive(incoming: IO[bytes], jobs: "SimpleQueue[bytes]") -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            jobs.put(pickle.load(incoming))
    os._exit(0)


def _send(pipe: IO[bytes], value: object) -> None:
    pickle.dump(value, pipe)
    pipe.flush()


def _telling(job: Job, on_epoch: Callable[[Epoch], None] | None) -> Job:
    tracking = replace(job.split.tracking, on_epoch=on_epoch)
    return replace(job, split=replace(job.split, tracking=tracking))


def _portable(error: Exception) -> Exception:
    """A library's own error may not pickle, and none keeps its traceback."""
    if isinstance(error, ExistError):
        return error
    if is_out_of_memory(error) or _TAKEN in str(error):
        return MemoryError()
    if isinstance(error, OSError) and error.errno:
        return OSError(error.errno, error.strerror, error.filename)
    return RuntimeError(f"{error}\n\nIn a worker:\n{''.join(traceback.format_exception(error))}")
