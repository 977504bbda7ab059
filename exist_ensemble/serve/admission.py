"""What every request passes before its route: the token, and the limits on bytes."""

import asyncio
import time
from contextlib import ExitStack
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from exist_ensemble.serve.limits import FILES_AT_ONCE, Limits
from exist_ensemble.serve.logs import log_failure
from exist_ensemble.serve.metrics import Metrics

BUSY = "The service is busy. Try again shortly."

_WITHOUT_TOKEN = ("/", "/docs", "/health", "/openapi.json")
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}


def refusal(status: int, message: str) -> JSONResponse:
    """`error` is the key that Hugging Face's clients show. JSON can hold half an emoji."""
    whole = message.encode(errors="replace").decode()
    return JSONResponse({"error": whole}, status, _HEADERS.get(status))


class Admission:
    """It runs on the event loop alone, so its counts need no lock."""

    def __init__(self, app: ASGIApp, limits: Limits, token: str, metrics: Metrics) -> None:
        self._app, self._limits, self._token, self._metrics = app, limits, token, metrics
        self._held = {"bytes": 0, "files": 0}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status = time.perf_counter(), 0

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            try:
                async with asyncio.timeout(self._limits.pause):
                    await send(message)
            except TimeoutError:  # a client that reads nothing would keep its place for ever
                raise ClientDisconnect from None

        async def replaying() -> Message:
            return unread.pop() if unread else await receive()

        try:
            with ExitStack() as held:
                self._check_token(scope)
                unread = [{"type": "http.request", "body": await self._body(scope, receive, held)}]
                await self._app(scope, replaying, sending)
        except ClientDisconnect:
            return
        except HTTPException as error:
            await refusal(error.status_code, error.detail)(scope, receive, sending)
        except Exception as error:
            message = log_failure(error)
            if not status:
                await refusal(500, message)(scope, receive, sending)
        self._metrics.record(scope["path"], status, time.perf_counter() - start)

    def _check_token(self, scope: Scope) -> None:
        if self._token and scope["path"] not in _WITHOUT_TOKEN:
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            is_right = compare_digest(given.strip().encode(), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                raise HTTPException(401, "Expected the service's token, as Authorization: Bearer.")

    async def _body(self, scope: Scope, receive: Receive, held: ExitStack) -> bytes:
        is_file = scope["path"] == "/files"
        what, most = ("file", self._limits.file) if is_file else ("request", self._limits.body)
        too_large = 413, f"A {what} may have up to {most:,} bytes. Send it in parts."
        if int(Headers(scope=scope).get("content-length", 0)) > most:
            raise HTTPException(*too_large)
        if is_file:
            self._hold("files", 1, FILES_AT_ONCE)
            held.callback(self._hold, "files", -1, FILES_AT_ONCE)
        body = bytearray()
        size, is_arriving = 0, True
        held.callback(lambda: self._hold("bytes", -size, self._limits.held))
        while is_arriving:
            try:
                async with asyncio.timeout(self._limits.pause):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The rest of the body did not arrive.") from None
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            if size + len(part := message["body"]) > most:
                raise HTTPException(*too_large)
            self._hold("bytes", len(part), self._limits.held)
            body += part
            size, is_arriving = len(body), message.get("more_body", False)
        return bytes(body)

    def _hold(self, what: str, more: int, most: int) -> None:
        if self._held[what] + more > most:
            raise HTTPException(503, BUSY)
        self._held[what] += more
