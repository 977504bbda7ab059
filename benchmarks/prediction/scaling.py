"""Time and peak memory of `predict` on 20,000 and 200,000 distinct rows. Give it a small run."""

import csv
import json
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.prediction.processes import measure
from exist_ensemble.data.posts import posts_of, read_input, sample_test


def main(run: Path, suffix: str = ".jsonl") -> None:
    posts, results = posts_of(read_input(sample_test(["task1"]))), {}
    with TemporaryDirectory() as folder:
        for rows in (20_000, 200_000):
            with (path := Path(folder, "posts.csv")).open(
                "w", encoding="utf-8", newline=""
            ) as file:
                writer = csv.writer(file)
                writer.writerow(["id", "language", "text"])
                numbered = zip(range(rows), cycle(posts), strict=False)
                writer.writerows([n, post.language, f"{post.text} {n}"] for n, post in numbered)
            out = Path(folder, f"answers{suffix}")
            done = measure("exist_ensemble", "predict", path, "--run", run, "--out", out)
            results[rows] = {"seconds": round(done.seconds, 1), "megabytes": round(done.megabytes)}
    small, large = results.values()
    print(
        json.dumps(results | {"ratio": {key: round(large[key] / small[key], 2) for key in small}})
    )


if __name__ == "__main__":
    typer.run(main)
