"""Clients that each send one post and wait for its answer.

They write HTTP by hand, since a client library would take a share of the cores under test.
"""

import asyncio
import json
import re
import time
from collections.abc import Iterator, Sequence


def send_all(port: int, route: str, texts: Sequence[str], clients: int, seconds: float):
    """Each answer's seconds, and the whole time. No post is sent after `seconds`."""
    head = f"POST {route} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    bodies = [json.dumps({"texts": [text]}) for text in texts]
    requests = iter([f"{head}Content-Length: {len(b)}\r\n\r\n{b}".encode() for b in bodies])
    start = time.perf_counter()

    async def everyone() -> list[list[float]]:
        each = (_client(port, requests, start + seconds) for _ in range(clients))
        return await asyncio.gather(*each)

    latencies = [latency for own in asyncio.run(everyone()) for latency in own]
    return latencies, time.perf_counter() - start


async def _client(port: int, requests: Iterator[bytes], deadline: float) -> list[float]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    latencies = []
    while (sent := time.perf_counter()) < deadline and (request := next(requests, None)):
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(head + body)
        latencies.append(time.perf_counter() - sent)
    writer.close()
    return latencies
