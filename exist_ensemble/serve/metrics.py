"""What `/metrics` reports."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_ROUTES = ("/", "/docs", "/explain", "/files", "/health", "/metrics", "/predict", "/tasks")


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self._requests = Counter("exist_requests", "Requests.", ["route", "status"], registry=own)
        self._seconds = Histogram(
            "exist_request_seconds", "Time to answer a request.", ["route"], registry=own
        )
        self.batch = Histogram(
            "exist_batch_texts", "Texts a batch.", buckets=[2**n for n in range(11)], registry=own
        )
        self.queue = Gauge("exist_queue_texts", "Texts accepted and unanswered.", registry=own)

    def record(self, path: str, status: int, seconds: float) -> None:
        """Labels come from a fixed set, so that no client's words are kept."""
        route = "/" + path.removeprefix("/").partition("/")[0]
        route = route if route in _ROUTES else "other"
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
