"""`--engine ray` on a cluster of its own beside one process: whole commands, on every core."""

import json
import os
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
import typer

from benchmarks.processes import measure
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.inference.loop import CHUNK_ROWS

FILE_ROWS = 3 * CHUNK_ROWS


def main(file: Path, posts: int = 4 * FILE_ROWS, rounds: int = 1) -> None:
    """The ready model answers FILE's texts, repeated to `posts` rows. Times are medians."""
    texts = [*dict.fromkeys(post.text for post in posts_of(read_input(file)))]
    if len(texts) < min(posts, CHUNK_ROWS):  # a chunk's repeats would be answered once
        raise typer.BadParameter(f"Expected {CHUNK_ROWS} distinct texts, found {len(texts)}.")
    for name in ("RAY_ADDRESS", "OMP_NUM_THREADS"):
        os.environ.pop(name, None)
    with TemporaryDirectory() as folder:
        (shards := Path(folder, "posts")).mkdir()
        rows = islice(enumerate(cycle(texts)), posts)
        while own := [*islice(rows, FILE_ROWS)]:  # with no languages, so they are detected
            lines = (json.dumps({"id": id_, "text": text}) + "\n" for id_, text in own)
            (shards / f"{own[0][0]:010}.jsonl").write_text("".join(lines))
        measure("exist_ensemble", "predict", "--text", texts[0])  # into the system's cache
        times, command = [], ("exist_ensemble", "predict", shards, "--out")
        for turn in range(rounds):
            one, out = Path(folder, "one.parquet"), Path(folder, f"answers-{turn}")
            times.append(
                [measure(*command, *to).seconds for to in ([one], [out, "--engine", "ray"])]
            )
        is_same = pq.read_table(out) == pq.read_table(one)
        size = sum(shard.stat().st_size for shard in out.iterdir())
    alone, on_ray = map(median, zip(*times, strict=True))
    result = {
        "posts": posts,
        "cores": os.cpu_count(),
        "one_process_seconds": round(alone, 1),
        "ray_seconds": round(on_ray, 1),
        "overhead_percent": round(100 * (on_ray / alone - 1), 1),
        "same_answers": is_same,
        "billion_posts_core_hours": round(1e9 / posts * on_ray * os.cpu_count() / 3600),
        "billion_posts_gigabytes": round(size / posts),
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    typer.run(main)
