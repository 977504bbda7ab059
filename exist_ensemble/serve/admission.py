"""What happens around every route: the token, the body, and stopping when the client leaves."""

import asyncio
import time
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from exist_ensemble.serve.bodies import Bodies
from exist_ensemble.serve.limits import Limits
from exist_ensemble.serve.metrics import Metrics, route_of
from exist_ensemble.serve.refusals import refusal

_WITHOUT_TOKEN = ("/", "/docs", "/health", "/openapi.json")
_ABANDONED = 499  # as nginx counts it


class Admission:
    def __init__(self, app: ASGIApp, limits: Limits, token: str, metrics: Metrics) -> None:
        self._app, self._bodies, self._token, self._metrics = app, Bodies(limits), token, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status = time.perf_counter(), 0

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            self._check_token(scope)
            async with self._bodies.received(scope, receive) as body:
                await self._while_wanted(scope, body, receive, sending)
        except ClientDisconnect:
            status = _ABANDONED
        except Exception as error:
            response = refusal(error)
            if not status:
                await response(scope, receive, sending)
        self._metrics.count_request(scope["path"], status, time.perf_counter() - start)

    def _check_token(self, scope: Scope) -> None:
        if self._token and route_of(scope["path"]) not in _WITHOUT_TOKEN:
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            is_right = compare_digest(given.strip().encode(), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                raise HTTPException(401, "Expected the service's token, as Authorization: Bearer.")

    async def _while_wanted(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """Run the route, and cancel it if its client leaves."""
        unread, is_answered = asyncio.Queue[Message](), False
        unread.put_nowait({"type": "http.request", "body": body})

        async def sending(message: Message) -> None:
            nonlocal is_answered
            is_answered = "status" not in message and not message.get("more_body")
            await send(message)

        route = asyncio.ensure_future(self._app(scope, unread.get, sending))
        # After the body, the only message is the one for the end of the connection or the answer.
        ended = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([route, ended], return_when=asyncio.FIRST_COMPLETED)
            if not (route.done() or is_answered):
                route.cancel()
                await asyncio.gather(route, return_exceptions=True)
                raise ClientDisconnect
            await route
        finally:
            ended.cancel()
