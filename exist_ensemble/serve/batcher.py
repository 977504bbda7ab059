"""A bounded queue of requests, in which those that wait together are predicted together."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from threading import Lock
from typing import NamedTuple

from exist_ensemble.inference.model import Model
from exist_ensemble.prediction import Prediction
from exist_ensemble.serve.logs import diverted_log
from exist_ensemble.serve.metrics import Metrics

# A larger request is a batch of its own. Tokenising takes some hundred bytes a character.
BATCH_TEXTS, BATCH_CHARACTERS = 128, 200_000
_LINGER = 0.002  # seconds in which others may join a request that found a worker idle
_WORKERS = 2  # one keeps the cores busy while the other routes and tokenises


class QueueFull(Exception):
    pass


class Models(NamedTuple):
    usual: Model
    explaining: Model
    """It has no first pass, whose scores would be compared with the members'."""


@dataclass(frozen=True)
class Job:
    texts: Sequence[str]
    languages: Sequence[str]
    """Empty for a text whose language is to be detected."""
    threshold: float | None = None
    is_explained: bool = False
    answer: Future[list[Prediction]] = field(default_factory=Future)

    @property
    def options(self) -> tuple[float | None, bool]:
        return self.threshold, self.is_explained


def is_one_batch(texts: Sequence[str]) -> bool:
    return len(texts) <= BATCH_TEXTS and sum(map(len, texts)) <= BATCH_CHARACTERS


class Batcher:
    def __init__(self, models: Models, capacity: int, metrics: Metrics) -> None:
        self._models, self._capacity, self._metrics = models, capacity, metrics
        self._waiting, self._lock = deque[Job](), Lock()
        self._unanswered = self._working = 0
        self._workers = ThreadPoolExecutor(_WORKERS)
        metrics.queue.set_function(lambda: self._unanswered)

    def submit(self, job: Job, is_accepted: bool = False) -> Future[list[Prediction]]:
        """An empty queue takes any job, and a full one the rest of work that `is_accepted`."""
        job.answer.set_running_or_notify_cancel()  # so that a client who leaves cannot cancel it
        with self._lock:
            is_full = self._unanswered and self._unanswered + len(job.texts) > self._capacity
            if is_full and not is_accepted:
                raise QueueFull
            self._waiting.append(job)
            self._unanswered += len(job.texts)
            if self._working < _WORKERS:
                self._working += 1
                self._workers.submit(self._work)
        return job.answer

    def _work(self) -> None:
        time.sleep(_LINGER)
        for jobs in self._batches():
            for options in dict.fromkeys(job.options for job in jobs):
                self._answer([job for job in jobs if job.options == options])

    def _batches(self) -> Iterator[list[Job]]:
        while True:
            with self._lock:
                if not self._waiting:
                    self._working -= 1
                    return
                jobs = [self._waiting.popleft()]
                texts = [*jobs[0].texts]
                while self._waiting and is_one_batch(texts := [*texts, *self._waiting[0].texts]):
                    jobs.append(self._waiting.popleft())
            yield jobs

    def _answer(self, jobs: Sequence[Job]) -> None:
        texts = [text for job in jobs for text in job.texts]
        languages = [language for job in jobs for language in job.languages]
        model = self._models.explaining if jobs[0].is_explained else self._models.usual
        try:
            with diverted_log():
                found = model.predict(texts, languages=languages, threshold=jobs[0].threshold)
        except BaseException as error:  # a panic in a Rust library is no Exception
            if len(jobs) == 1:
                self._release(len(texts))
                jobs[0].answer.set_exception(error)
            else:  # one request's fault must not fail its neighbours
                for job in jobs:
                    self._answer([job])
            return
        self._metrics.batch.observe(len(texts))
        self._release(len(texts))
        predictions = iter(found)
        for job in jobs:
            job.answer.set_result(list(islice(predictions, len(job.texts))))

    def _release(self, texts: int) -> None:
        with self._lock:
            self._unanswered -= texts
