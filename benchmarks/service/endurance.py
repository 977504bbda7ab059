"""The service for ten minutes, with stalled, abandoned and oversized requests among good ones.

Each kind of client arrives at a fixed pace, whatever became of the one before. Linux only.
"""

import asyncio
import gzip
import json
import random
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import psutil
import typer

from benchmarks.service.process import running
from exist_ensemble.data.posts import posts_of, read_input, sample_test

_PATIENCE = 60  # seconds after which a client that has had no answer gives up
# Seconds between two clients of each kind.
GOOD = {"predict": 0.5, "explain": 20, "file": 30}
BAD = {
    "silent": 1,
    "dripping_headers": 2,
    "dripping_request": 2,
    "dripping_file": 2,
    "stalled_after_19_mb": 6,
    "not_reading": 10,
    "abandoned_request": 29,
    "abandoned_file": 59,
    "oversized": 1,
    "oversized_unannounced": 5,
    "oversized_unpacked": 61,
}


class Clients:
    """Each method is a client, and returns what became of it."""

    def __init__(self, port: int) -> None:
        self._port, self._random = port, random.Random(0)
        self._posts = [post.text for post in posts_of(read_input(sample_test(())))]
        self._http = httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{port}",
            limits=httpx.Limits(max_keepalive_connections=0),
            timeout=None,
            trust_env=False,
        )

    async def predict(self) -> str:
        texts = self._texts(self._random.randint(1, 3))
        reply = await self._http.post("/predict", json={"texts": texts})
        return _outcome(reply, lambda: len(reply.json()["predictions"]) == len(texts))

    async def explain(self) -> str:
        reply = await self._http.post("/explain", json={"text": self._texts(1)[0]})
        return _outcome(reply, lambda: "prediction" in reply.json())

    async def file(self) -> str:
        reply = await self._http.post("/files?name=posts.jsonl", content=self._file(50))
        return _outcome(reply, lambda: "notes" in json.loads(reply.text.splitlines()[-1]))

    async def silent(self) -> str:
        return await self._drip(b"", b"")

    async def dripping_headers(self) -> str:
        return await self._drip(b"POST /predict HTTP/1.1\r\nHost: ")

    async def dripping_request(self) -> str:
        return await self._drip(_head("/predict", 1000))

    async def dripping_file(self) -> str:
        return await self._drip(_head("/files?name=posts.csv", 1000))

    async def stalled_after_19_mb(self) -> str:
        return await self._drip(_head("/files?name=posts.csv", 20_000_000) + b" " * 19_000_000)

    async def not_reading(self) -> str:
        async with self._connected(b"GET / HTTP/1.1\r\nHost: here\r\n\r\n" * 400) as (_, writer):
            writer.transport.pause_reading()
            while True:
                await asyncio.sleep(1)
                writer.write(b"G")  # which fails once the service has hung up
                await writer.drain()

    async def abandoned_request(self) -> str:
        body = json.dumps({"texts": self._texts(1000)}).encode()
        async with self._connected(_head("/predict", len(body)) + body):
            await asyncio.sleep(0.3)
        return "left"

    async def abandoned_file(self) -> str:
        path, content = "/files?name=posts.jsonl", self._file(5000)
        async with self._http.stream("POST", path, content=content) as reply:
            return "left" if reply.is_success else str(reply.status_code)

    async def oversized(self) -> str:
        return await self._drip(_head("/predict", 10**9))

    async def oversized_unannounced(self) -> str:
        async def parts():
            for _ in range(30):
                yield b" " * 100_000

        return str((await self._http.post("/predict", content=parts())).status_code)

    async def oversized_unpacked(self) -> str:
        reply = await self._http.post("/files?name=posts.csv.gz", content=_swelling())
        return str(reply.status_code)

    def _texts(self, count: int) -> list[str]:
        """All different, so that no cache of the service's can stay small by luck."""
        return [f"{self._random.choice(self._posts)} {self._random.random()}" for _ in range(count)]

    def _file(self, rows: int) -> str:
        return "".join(json.dumps({"text": text}) + "\n" for text in self._texts(rows))

    async def _drip(self, start: bytes, part: bytes = b"a") -> str:
        async with self._connected(start) as (reader, writer):
            while True:
                with suppress(TimeoutError):
                    said = await asyncio.wait_for(reader.read(12), 8)
                    return said[-3:].decode() or "hung up on"
                writer.write(part)

    @asynccontextmanager
    async def _connected(self, sent: bytes):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        try:
            writer.write(sent)
            yield reader, writer
        finally:
            writer.transport.abort()


def main(minutes: float = 10, checkout: Path = Path()) -> None:
    """It ends with SIGTERM, while slow clients are still connected. `checkout` has the service."""
    with running("exist_ensemble", "serve", "--port", "0", folder=checkout) as server:
        result = asyncio.run(_endure(server, 60 * minutes))
    print(json.dumps({"minutes": minutes, **result}, indent=2))
    if result["good_answered"] < result["good"]:
        raise typer.Exit(1)


async def _endure(server, seconds: float) -> dict:
    clients, process, start = Clients(server.port), psutil.Process(server.pid), time.monotonic()
    outcomes, waits, samples = defaultdict(Counter), defaultdict(list), []
    visits = defaultdict(list)

    async def visit(kind: str) -> None:
        sent = time.monotonic()
        try:
            outcome = await asyncio.wait_for(getattr(clients, kind)(), _PATIENCE)
        except TimeoutError:
            outcome = "still waiting"
        except (OSError, httpx.TransportError):
            outcome = "hung up on"
        outcomes[kind][outcome] += 1
        waits[kind].append(time.monotonic() - sent)

    async def arrivals(kind: str, gap: float) -> None:
        for due in np.arange(gap * random.Random(kind).random(), seconds, gap):
            await asyncio.sleep(start + due - time.monotonic())
            visits[kind].append(asyncio.create_task(visit(kind)))

    async def watch() -> None:
        while (now := time.monotonic() - start) < seconds:
            samples.append((now // 60, process.memory_info().rss / 1e6, process.num_fds()))
            await asyncio.sleep(1)

    used = sum(process.cpu_times()[:4])
    await asyncio.gather(watch(), *(arrivals(*each) for each in (GOOD | BAD).items()))
    await asyncio.gather(*(each for kind in GOOD for each in visits[kind]))
    used = sum(process.cpu_times()[:4]) - used
    server.terminate()
    stopped = time.monotonic()
    status = await asyncio.to_thread(server.wait)
    stopped = time.monotonic() - stopped
    await asyncio.gather(*(each for kind in BAD for each in visits[kind]))
    minute, memory, files = np.array(samples).T
    return {
        "good": sum(outcomes[kind].total() for kind in GOOD),
        "good_answered": sum(outcomes[kind]["answered"] for kind in GOOD),
        "median_mb_by_minute": [round(np.median(memory[minute == n])) for n in np.unique(minute)],
        "peak_mb": round(memory.max()),
        "most_open_files_by_minute": [int(files[minute == n].max()) for n in np.unique(minute)],
        "cores_used": round(used / seconds, 2),
        "seconds_to_stop": round(stopped, 1),
        "exit_status": status,
        "log": server.stderr.read(),
        "clients": {
            kind: {**outcomes[kind], "longest_seconds": round(max(waits[kind], default=0), 1)}
            for kind in GOOD | BAD
        },
    }


def _outcome(reply: httpx.Response, is_whole) -> str:
    return "answered" if reply.is_success and is_whole() else str(reply.status_code)


def _head(path: str, length: int) -> bytes:
    lines = [f"POST {path} HTTP/1.1", "Host: here", "Content-Type: application/json"]
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


@cache
def _swelling() -> bytes:
    """A gigabyte of commas, in a megabyte."""
    return gzip.compress(b"text\n") + gzip.compress(b"," * 10**7) * 100


if __name__ == "__main__":
    typer.run(main)
