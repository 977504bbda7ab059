"""Deadlines for the times when a connection has no request in the app's hands."""

from asyncio import Transport
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from exist_ensemble.serve.limits import Limits

_WATCH_SECONDS = 0.5


class Connection(H11Protocol):
    """uvicorn's own waits for ever for a request's headers, and for its answer to be taken."""

    def __init__(self, limits: Limits, **options: Any) -> None:
        super().__init__(**options)
        self._limits, self._is_stopping, self._unsent = limits, False, 0
        self._deadlines: dict[str, float] = {}

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self._deadlines.pop("request", None)
        super().on_response_complete()

    def shutdown(self) -> None:
        self._is_stopping = True
        super().shutdown()

    def _watch(self) -> None:
        limits, now, unsent = self._limits, self.loop.time(), self.transport.get_write_buffer_size()
        is_open = self.cycle is not None and not self.cycle.response_complete
        is_arriving = is_open and self.cycle.more_body
        waits = {
            "request": (not is_open and not unsent, limits.pause),
            "some reading": (0 < unsent == self._unsent, limits.pause),
            "all reading": (unsent > 0, limits.seconds),
            "stop": (self._is_stopping and (is_arriving or unsent > 0), limits.grace),
        }
        self._unsent = unsent
        self._deadlines = {
            what: self._deadlines.get(what, now + seconds)
            for what, (is_waiting, seconds) in waits.items()
            if is_waiting
        }
        self._timer = self.loop.call_later(_WATCH_SECONDS, self._watch)
        if any(deadline <= now for deadline in self._deadlines.values()):
            self.transport.abort()  # closing would wait for the unsent bytes
