"""Taking in requests' bodies, within limits on each one's size and time, and on their total."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from exist_ensemble.serve.limits import Limits
from exist_ensemble.serve.refusals import Busy

_LEAST_PACE = 10_000  # bytes a second


@dataclass(eq=False)
class _Body:
    timeout: asyncio.Timeout
    due: float = 0
    """When it will have fallen too far behind."""
    parts: list[bytes] = field(default_factory=list)
    size: int = 0
    is_dropped: bool = False


class Bodies:
    """It runs on the event loop alone, so its counts need no lock."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._held, self._arriving = limits, 0, set[_Body]()

    @asynccontextmanager
    async def received(self, scope: Scope, receive: Receive) -> AsyncIterator[bytes]:
        """Its bytes count against the total until the block ends."""
        body = _Body(asyncio.timeout(None))
        try:
            await self._receive(body, scope, receive)
            content, body.parts = b"".join(body.parts), []
            yield content
        finally:
            self._drop(body)

    async def _receive(self, body: _Body, scope: Scope, receive: Receive) -> None:
        limits, clock = self._limits, asyncio.get_running_loop().time
        what, most = (
            ("file", limits.file) if scope["path"] == "/files" else ("request", limits.body)
        )
        too_large = 413, f"A {what} may have up to {most:,} bytes. Send it in parts."
        if int(Headers(scope=scope).get("content-length", 0)) > most:
            raise HTTPException(*too_large)
        body.due, end, has_more = clock() + limits.pause, clock() + limits.seconds, True
        self._arriving.add(body)
        try:
            async with body.timeout:
                while has_more:
                    body.timeout.reschedule(min(body.due, end))
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    part, has_more = message["body"], message.get("more_body", False)
                    if body.size + len(part) > most:
                        raise HTTPException(*too_large)
                    self._add(body, part)
                    body.due = min(body.due + len(part) / _LEAST_PACE, clock() + limits.pause)
        except TimeoutError:
            if body.is_dropped:
                raise Busy from None
            raise HTTPException(408, f"The {what} arrived too slowly. Send it again.") from None
        finally:
            self._arriving.discard(body)

    def _add(self, body: _Body, part: bytes) -> None:
        """Where there is no room, the unfinished body that is furthest behind makes way."""
        while body.is_dropped or self._held + len(part) > self._limits.held:
            others = [each for each in self._arriving if each.size and each is not body]
            if body.is_dropped or not others:
                raise Busy
            self._drop(slowest := min(others, key=lambda each: each.due))
            if not slowest.timeout.expired():
                slowest.timeout.reschedule(0)
        body.parts.append(part)
        body.size += len(part)
        self._held += len(part)

    def _drop(self, body: _Body) -> None:
        self._held -= body.size
        body.parts, body.size, body.is_dropped = [], 0, True
