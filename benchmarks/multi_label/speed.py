"""The `finegrained` recipe at full size: what its shared features cost, and a seed after them.

Two whole processes run on one of `sets.py`'s folders, with every auxiliary task. The first fills an
empty cache and stops after one step. The second trains one seed from that cache. The unlabelled
file is brought up to the recipe's number of posts by shuffling the words of its own, so the models
are good for timing only.
"""

import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import typer

from benchmarks.hardware import hardware
from benchmarks.multi_label.sets import read_rows, write_rows
from exist_ensemble.recipe import load_recipe
from exist_ensemble.tasks import FINEGRAINED

SPARE = 1000  # for those that come out as copies, which training drops
EVERY_TASK = ("labels=data", "seeds=[1]", "cl_pred=true")


def main(folder: Path) -> None:
    wanted = load_recipe(FINEGRAINED).unlabelled
    posts = [text for text, _ in read_rows(folder / "unlabelled.tsv")]
    usable = [post.split() for post in posts if len(post.split()) >= wanted.min_words]
    rng = random.Random(0)
    drawn = rng.choices(usable, k=wanted.posts - len(usable) + SPARE)
    posts += [" ".join(rng.sample(words, len(words))) for words in drawn]
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        command = [
            *("train", folder / "train.tsv", "--recipe", FINEGRAINED),
            *("--unlabelled", write_rows(work / "unlabelled.tsv", [(p, "") for p in posts])),
            *("--negatives", folder / "negatives.tsv"),
            *(f"--set=tasks.{FINEGRAINED}.{setting}" for setting in EVERY_TASK),
        ]
        one_step = "--set=training.max_steps=1"
        preparing = _measure([*command, one_step, "--run", work / "first"], work / "cache")
        seed = _measure([*command, "--run", work / "second"], work / "cache")
        stored = sum(file.stat().st_size for file in (work / "cache").rglob("*") if file.is_file())
    result = {
        "unlabelled_posts": wanted.posts,
        "preparing": preparing,
        "one_seed": seed,
        "speedup_from_sharing": round(1 + preparing["seconds"] / seed["seconds"], 2),
        "cache_gb": round(stored / 1e9, 2),
    }
    print(json.dumps(hardware() | result, indent=2))


def _measure(arguments: list[object], cache: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "exist_ensemble", *map(str, arguments)]
    start = time.perf_counter()
    environment = os.environ | {"HF_ASSETS_CACHE": str(cache)}
    to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]
    child = os.posix_spawn(sys.executable, command, environment, file_actions=to_stderr)
    _, status, usage = os.wait4(child, 0)
    if status:
        raise typer.Exit(1)
    return {
        "seconds": round(time.perf_counter() - start),
        "peak_memory_gb": round(usage.ru_maxrss * 1024 / 1e9, 2),  # Linux counts KiB
    }


if __name__ == "__main__":
    typer.run(main)
