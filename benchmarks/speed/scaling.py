"""Time and peak memory of `predict` on 50,000 and 500,000 compressed rows. Give it a small run."""

import gzip
import json
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.processes import measure
from exist_ensemble.data.posts import posts_of, read_input, sample_test


def main(run: Path, suffix: str = ".jsonl") -> None:
    posts, results = posts_of(read_input(sample_test(["task1"]))), {}
    with TemporaryDirectory() as folder:
        for rows in (50_000, 500_000):
            with gzip.open(path := Path(folder, "posts.jsonl.gz"), "wt") as file:
                for n, post in zip(range(rows), cycle(posts), strict=False):
                    print(json.dumps({"id": n, "text": f"{post.text} {n}"}), file=file)
            out = Path(folder, f"answers{suffix}")
            done = measure("exist_ensemble", "predict", path, "--run", run, "--out", out)
            results[rows] = {"seconds": round(done.seconds, 1), "megabytes": round(done.megabytes)}
    small, large = results.values()
    print(
        json.dumps(results | {"ratio": {key: round(large[key] / small[key], 2) for key in small}})
    )


if __name__ == "__main__":
    typer.run(main)
