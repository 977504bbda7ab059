"""The service under 32 clients, beside `predict` on a file and a plain handler. Linux only."""

import json
import os
import random
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from benchmarks.service.clients import send_all
from benchmarks.service.process import running
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.inference.files import predict_file
from exist_ensemble.inference.model import READY


def main(
    file: Path, posts: int = 2000, clients: int = 32, rounds: int = 2, seconds: float = 20
) -> None:
    """Each round takes the same distinct posts through the file path and then the service.

    A server gets at most `seconds` of new requests, so the baseline answers the first of them.
    """
    texts = list(dict.fromkeys(post.text for post in posts_of(read_input(file))))
    random.Random(0).shuffle(texts)
    warm_up, texts = texts[:clients], texts[clients : clients + posts]
    by_file, by_service, result = [], [], {"clients": clients, "cores": os.cpu_count()}
    with running("exist_ensemble", "serve", "--port", "0") as server:
        _file_path(warm_up)
        _load(server, "/predict", warm_up, clients, seconds)
        for _ in range(rounds):
            by_file.append(_file_path(texts))
            by_service.append(_load(server, "/predict", texts, clients, seconds))
    result |= {"file": _summary(by_file), "service": _summary(by_service)}
    with running("benchmarks.service.plain_handler") as server:
        _load(server, "/async", warm_up[:8], 1, seconds)
        for kind in ("def", "async"):
            result[f"plain_{kind}"] = _summary([_load(server, f"/{kind}", texts, clients, seconds)])
    ours, filed, *plain = (
        result[name]["posts_a_second"] for name in ("service", "file", "plain_def", "plain_async")
    )
    result |= {"share_of_file": round(ours / filed, 2), "times_plain": round(ours / max(plain), 2)}
    print(json.dumps(result, indent=2))


def _file_path(texts: Sequence[str]) -> dict:
    """In this process, so that Python's start does not count against it."""
    with TemporaryDirectory() as folder:
        file, out = Path(folder, "posts.jsonl"), Path(folder, "answers.jsonl")
        file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        start, used = time.perf_counter(), time.process_time()
        predict_file(file, READY, out, None)
        seconds, used = time.perf_counter() - start, time.process_time() - used
    return {"posts": len(texts), "seconds": seconds, "processor": used, "latencies": []}


def _load(server, route: str, texts: Sequence[str], clients: int, most: float) -> dict:
    def processor() -> float:
        fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before = processor()
    latencies, seconds = send_all(server.port, route, texts, clients, most)
    used = processor() - before
    return {"posts": len(latencies), "seconds": seconds, "processor": used, "latencies": latencies}


def _summary(rounds: Sequence[dict]) -> dict:
    posts, seconds, used = (
        sum(r[key] for r in rounds) for key in ("posts", "seconds", "processor")
    )
    found = {"posts": posts, "posts_a_second": posts / seconds}
    found["processor_ms_a_post"] = 1000 * used / posts
    if latencies := [latency for each in rounds for latency in each["latencies"]]:
        found |= {f"p{p}_ms": 1000 * float(np.percentile(latencies, p)) for p in (50, 99)}
    return {name: round(value, 1) for name, value in found.items()}


if __name__ == "__main__":
    typer.run(main)
