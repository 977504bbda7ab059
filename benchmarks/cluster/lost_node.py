"""A job on two nodes and an S3 store loses a node midway. Are its answers those of one process?

It needs root, iproute2, and SeaweedFS's `weed`.
"""

import gzip
import json
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from urllib.request import urlopen

import psutil
import pyarrow.parquet as pq
import typer
from pyarrow.fs import FileSelector, S3FileSystem

from benchmarks.cluster.hosts import METRICS, S3, Hosts, wait_for
from exist_ensemble.data.posts import posts_of, read_input

COMMAND = (sys.executable, "-m", "exist_ensemble")
STORE = f"?endpoint_override={S3}&scheme=http&region=us-east-1"


def main(
    file: Path,
    posts: int = 1200,
    files: int = 24,
    weed: str = "weed",
    on_head: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """The ready model answers FILE's first texts."""
    if on_head:
        result = measure(Hosts(on_head), weed)
        print(json.dumps({"posts": posts, "files": files} | result, indent=2))
        raise typer.Exit(not (result["same_answers"] and result["same_estimate"]))
    texts = [post.text for post in posts_of(read_input(file))[:posts]]
    with TemporaryDirectory() as folder, (hosts := Hosts(Path(folder))).connected():
        (shards := Path(folder, "posts")).mkdir()
        for first in range(files):
            rows = ({"id": n, "text": texts[n]} for n in range(first, posts, files))
            lines = "".join(json.dumps(row) + "\n" for row in rows)
            (shards / f"{first:04}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
        again = (sys.executable, "-m", __spec__.name, *sys.argv[1:], "--on-head", folder)
        raise typer.Exit(subprocess.call(hosts.command("head", *again), env=hosts.environment()))


def measure(hosts: Hosts, weed: str) -> dict[str, object]:
    hosts.start_store(weed)
    hosts.start_node("head")
    hosts.start_node("second")
    store = S3FileSystem(
        endpoint_override=S3, scheme="http", region="us-east-1", allow_bucket_creation=True
    )
    store.create_dir("posts")
    store.create_dir("answers")
    for file in (files := sorted((hosts.folder / "posts").iterdir())):
        with store.open_output_stream(f"posts/{file.name}", compression=None) as stream:
            stream.write(file.read_bytes())

    def written() -> int:
        inside = store.get_file_info(FileSelector("answers/job", allow_not_found=True))
        return sum(each.extension == "parquet" for each in inside)

    out, common = f"s3://answers/job{STORE}", ("--keep-columns", "--out")
    job = subprocess.Popen(
        [*COMMAND, "predict", f"s3://posts/*.gz{STORE}", "--engine", "ray", *common, out],
        stdout=sys.stderr,
    )
    wait_for(lambda: job.poll() is not None or (written() >= len(files) // 3 and workers(hosts)))
    lost = {"workers_lost": workers(hosts), "shards_before_the_loss": written()}
    hosts.lose("second")
    if job.wait(900) or lost["shards_before_the_loss"] == len(files):
        raise RuntimeError("The job failed, or ended before the loss.")
    read = bytes_sent("posts") / sum(file.stat().st_size for file in files)
    printed("predict", hosts.folder / "posts", *common, one := hosts.folder / "one.parquet")
    return lost | {
        "times_the_input_was_read": round(read, 2),
        "same_answers": pq.read_table("answers/job", filesystem=store) == pq.read_table(one),
        "same_estimate": printed("estimate", out, "--json") == printed("estimate", one, "--json"),
    }


def workers(hosts: Hosts) -> int:
    """On the second node."""
    count = 0
    for process in hosts.processes("second"):
        with suppress(psutil.Error):
            count += "_Working" in " ".join(psutil.Process(process).cmdline())
    return count


def bytes_sent(bucket: str) -> float:
    """By the store's own count."""
    with urlopen(f"http://{METRICS}/metrics") as reply:
        metrics = reply.read().decode()
    [count] = re.findall(rf'bucket_traffic_sent_bytes_total\{{bucket="{bucket}"\}} (\S+)', metrics)
    return float(count)


def printed(*arguments: object) -> bytes:
    return subprocess.check_output([*COMMAND, *map(str, arguments)])


if __name__ == "__main__":
    typer.run(main)
