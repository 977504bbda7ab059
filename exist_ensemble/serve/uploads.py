"""A file in; what was read, the progress, and then its answers, out."""

import asyncio
import json
import os
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from tempfile import TemporaryDirectory
from typing import Any

from exist_ensemble.errors import ExistError
from exist_ensemble.inference.summary import Summary
from exist_ensemble.serve import worker
from exist_ensemble.serve.batcher import Batcher
from exist_ensemble.serve.limits import FILES_AT_ONCE
from exist_ensemble.serve.refusals import Busy, Failed, Unreadable, explained, listed_columns
from exist_ensemble.serve.worker import Crashed, Job, Read, Refused

_PROGRESS_SECONDS = 0.25
_PIECE_BYTES = 2**18


class Uploads:
    """A file has one of the places only while it is worked on, not while it travels."""

    def __init__(self, batcher: Batcher) -> None:
        self._batcher, self._working = batcher, set[asyncio.Task[bytes]]()

    @asynccontextmanager
    async def started(self, job: Job) -> AsyncIterator[AsyncIterator[str]]:
        """JSON Lines, once the file has been checked. Leaving the block stops the work."""
        if len(self._working) == FILES_AT_ONCE:
            raise Busy
        upload = _Upload(job)
        self._working.add(work := asyncio.create_task(upload.answered(self._batcher)))
        work.add_done_callback(self._working.discard)
        try:
            either: list[asyncio.Future[Any]] = [work, upload.read]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not upload.read.done():
                await work  # which raises the refusal
            yield upload.events(work)
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)


class _Upload:
    def __init__(self, job: Job) -> None:
        self._job, self._summary, self.read = job, Summary(), asyncio.Future[Read]()

    async def answered(self, batcher: Batcher) -> bytes:
        async with _started_worker() as process:
            try:
                async with asyncio.timeout(self._job.limits.seconds):
                    self.read.set_result(await self._reply(process, self._job))
            except TimeoutError:
                raise ExistError(f"{self._job.name} takes too long to read.", "Split it.") from None
            message = await self._reply(process)
            while not isinstance(message, bytes):
                predictions = await batcher.answer(message, is_accepted=True)
                for post, prediction in zip(message, predictions, strict=True):
                    self._summary.add(post, prediction)
                message = await self._reply(process, predictions)
            return message

    async def events(self, work: asyncio.Task[bytes]) -> AsyncIterator[str]:
        layout, rows = self.read.result().layout, self.read.result().rows
        columns = listed_columns(layout.candidates)
        yield _line(rows=rows, done=0, read=layout.describe(), column=layout.text, columns=columns)
        while not (await asyncio.wait([work], timeout=_PROGRESS_SECONDS))[0]:
            yield _line(rows=rows, done=self._summary.rows)
        try:
            content = work.result()
        except Exception as error:  # the status has been sent
            yield _line(**explained(error)[1])
            return
        for start in range(0, len(content), _PIECE_BYTES):
            yield _line(data=b64encode(content[start : start + _PIECE_BYTES]).decode())
        yield _line(rows=rows, done=rows, notes=[*layout.warnings, *self._summary.messages()])

    async def _reply(self, process: Process, message: object = None) -> Any:
        """The worker's next message, after sending it any `message`."""
        assert process.stdin and process.stdout  # noqa: PT018
        try:
            if message is not None:
                process.stdin.write(pickle.dumps(message))
                await process.stdin.drain()
            length = int.from_bytes(await process.stdout.readexactly(worker.LENGTH_BYTES))
            reply = pickle.loads(await process.stdout.readexactly(length))
        except (ConnectionError, EOFError):
            # Where a library or the system finds no memory, it ends the process with a signal.
            is_killed = (status := await process.wait()) < 0
            reply = worker.too_large(self._job) if is_killed else Crashed(f"exit status {status}")
        if isinstance(reply, Refused):
            raise Unreadable(reply.message, reply.candidates)
        if isinstance(reply, Crashed):
            raise Failed(reply.where)
        return reply


@asynccontextmanager
async def _started_worker() -> AsyncIterator[Process]:
    """Its temporary files are in a folder that goes with it, and nothing that it prints is kept."""
    with TemporaryDirectory() as folder:
        settings = {"TMPDIR": folder, "PYTHONPATH": os.pathsep.join(sys.path)}
        settings["OPENBLAS_NUM_THREADS"] = "1"  # each has buffers that count against its memory
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", worker.PROGRAM),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=os.environ | settings,
            start_new_session=True,  # out of reach of Ctrl-C
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


def _line(**event: Any) -> str:
    return json.dumps(event) + "\n"
