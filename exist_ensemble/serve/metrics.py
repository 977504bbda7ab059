"""What `/metrics` reports. Labels come from fixed sets, so that no client's words are kept."""

import math
from collections import deque
from collections.abc import Iterable, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from exist_ensemble.prediction import MALFORMED, NO_TEXT, OTHER_LANGUAGE, REMOVED, Prediction, named
from exist_ensemble.tasks import Task

_ROUTES = "/ /docs /explain /files /health /metrics /openapi.json /predict /tasks".split()  # noqa: SIM905
_RECENT = 1000


def route_of(path: str) -> str:
    route = "/" + path.removeprefix("/").partition("/")[0]
    return route if route in _ROUTES else "other"


class Metrics:
    def __init__(self, tasks: Sequence[Task], languages: Iterable[str]) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"exist_{name}", meaning, labels, registry=own)

        self._requests = counter("requests", "Requests.", "route", "status")
        self._seconds = Histogram(
            "exist_request_seconds", "Time to answer a request.", ["route"], registry=own
        )
        self.batch = Histogram(
            "exist_batch_texts", "Texts a batch.", buckets=[2**n for n in range(7)], registry=own
        )
        self.queue = Gauge("exist_queue_texts", "Texts accepted and unanswered.", registry=own)
        self._answered = counter("answered", "Posts with an answer.", "language")
        self._unanswered = counter("unanswered", "Posts without an answer.", "reason")
        self._labels = counter("labels", "Labels given.", "task", "label")
        for reason in (NO_TEXT, REMOVED, OTHER_LANGUAGE, MALFORMED):
            self._unanswered.labels(reason)  # so that each series starts at zero
        first = tasks[0]
        self._flagging = first if len(first.classes) == 2 and not first.multi_label else None
        if self._flagging:
            self._flagged = counter("flagged", "Posts answered as sexist.", "language")
            self._scores = Histogram(
                "exist_score",
                "The probability that a post is sexist.",
                buckets=[n / 20 for n in range(1, 20)],
                registry=own,
            )
            self._recent = recent = deque[bool](maxlen=_RECENT)
            meaning = f"The share flagged of the last {_RECENT:,} posts with an answer."
            rate = Gauge("exist_flag_rate", meaning, registry=own)
            rate.set_function(lambda: sum(recent) / len(recent) if recent else math.nan)
        for language in languages:
            self._answered.labels(language)
            if self._flagging:
                self._flagged.labels(language)

    def count_request(self, path: str, status: int, seconds: float) -> None:
        self._requests.labels(route_of(path), status).inc()
        self._seconds.labels(route_of(path)).observe(seconds)

    def count_answer(self, prediction: Prediction) -> None:
        if prediction.unanswered:
            self._unanswered.labels(prediction.reason).inc()
            return
        self._answered.labels(prediction.language).inc()
        for name, answer in prediction.labels.items():
            for label in named(answer):
                self._labels.labels(name, label).inc()
        if (task := self._flagging) and prediction.scores[task.name]:
            self._recent.append(is_flagged := prediction.labels[task.name] == task.classes[1])
            self._flagged.labels(prediction.language).inc(is_flagged)
            self._scores.observe(prediction.scores[task.name][task.classes[1]])
