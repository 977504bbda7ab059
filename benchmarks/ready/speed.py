"""The ready model beside `pipeline()`: whole processes, on posts from a file and on one text."""

import json
import os
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import typer

from benchmarks.hardware import half_precision
from benchmarks.processes import measure
from exist_ensemble.data.posts import posts_of, read_input

BASELINE = "benchmarks.ready.pipeline_script"
TEXT = "The meeting was moved to Thursday."


def main(file: Path, posts: int = 1000, rounds: int = 3) -> None:
    """The baseline's whole file runs once, between rounds of ours. Other times are medians."""
    dtype = half_precision()
    with TemporaryDirectory() as folder:
        one, every, out = (Path(folder, f"{name}.jsonl") for name in ("one", "every", "answers"))
        texts = Random(0).sample([post.text for post in posts_of(read_input(file))], posts)
        for path, own in ((one, [TEXT]), (every, texts)):  # with no languages, so ours detects them
            path.write_text("".join(json.dumps({"text": text}) + "\n" for text in own))
        measure(BASELINE, one, dtype)  # downloads it, and brings it into the system's cache
        os.environ["HF_HUB_OFFLINE"] = "1"
        cold = [
            (measure("exist_ensemble", "predict", "--text", TEXT), measure(BASELINE, one, dtype))
            for _ in range(rounds)
        ]
        whole = [measure("exist_ensemble", "predict", every, "--out", out).seconds]
        theirs = measure(BASELINE, every, dtype).seconds
        whole += [
            measure("exist_ensemble", "predict", every, "--out", out).seconds
            for _ in range(rounds - 1)
        ]
    start, their_start = (median(pair[side].seconds for pair in cold) for side in (0, 1))
    result = {
        "posts": len(texts),
        "seconds": median(whole),
        "pipeline_seconds": theirs,
        "times_pipeline": theirs / median(whole),
        "cold_start": start,
        "pipeline_cold_start": their_start,
        "cold_start_share": start / their_start,
        "cold_start_megabytes": max(ours.megabytes for ours, _ in cold),
    }
    print(json.dumps({name: round(value, 2) for name, value in result.items()}, indent=2))


if __name__ == "__main__":
    typer.run(main)
