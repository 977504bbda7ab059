"""Task 1 prediction: this package beside `pipeline()` over the same members and texts.

Each is timed from loading the members to having every answer. `pipeline()` gets the normalised
texts in the file's order, in batches of 32, and computes in fp32. They take turns.
"""

import json
import time
from pathlib import Path
from statistics import median

import numpy as np
import typer
from transformers import pipeline

from benchmarks.hardware import hardware
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import Post, posts_of, read_input
from exist_ensemble.ensemble.manifest import Manifest, read_manifest
from exist_ensemble.ensemble.predictor import Predictor
from exist_ensemble.members.devices import this_process
from exist_ensemble.tasks import ENSEMBLE


def main(run: Path, file: Path, copies: int = 1, rounds: int = 2) -> None:
    manifest = read_manifest(run).model_copy(update={"tasks": {"task1": "trained"}})
    posts = posts_of(read_input(file)) * copies
    part = manifest.parts[ENSEMBLE]
    if part.recipe.members or not all(post.language for post in posts):
        raise typer.BadParameter("Expected a run of the paper's shape, and a language column.")
    contestants = {"pipeline": _by_pipeline, "ours": _by_predictor}
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    scores = {}
    for _ in range(rounds):
        for name, contestant in contestants.items():
            start = time.perf_counter()
            scores[name] = np.array(contestant(run, manifest, posts))
            seconds[name].append(round(time.perf_counter() - start, 2))
    result = {
        "posts": len(posts),
        "seconds": seconds,
        "speedup": round(median(seconds["pipeline"]) / median(seconds["ours"]), 2),
        "largest_score_difference": round(float(abs(scores["ours"] - scores["pipeline"]).max()), 4),
    }
    print(json.dumps(hardware() | result, indent=2))


def _by_predictor(run: Path, manifest: Manifest, posts: list[Post]) -> list[float]:
    return [p.scores["task1"]["sexist"] for p in Predictor(run, manifest).predict(posts)]


def _by_pipeline(run: Path, manifest: Manifest, posts: list[Post]) -> list[float]:
    part = manifest.parts[ENSEMBLE]
    scores: list[list[float]] = [[] for _ in posts]
    for member in part.members_of(["task1"]):
        rows = [row for row, post in enumerate(posts) if post.language in member.base.languages]
        texts = [normalise(posts[row].text, part.recipe.normalisation) for row in rows]
        model = pipeline(
            "text-classification", str(run / member.path), device=this_process().device
        )
        for row, said in zip(rows, model(texts, batch_size=32, truncation=True), strict=True):
            scores[row].append(said["score"] if said["label"] == "sexist" else 1 - said["score"])
    return [float(np.mean(each)) for each in scores]


if __name__ == "__main__":
    typer.run(main)
