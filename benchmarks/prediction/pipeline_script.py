"""The baseline: `pipeline()` in batches of 32, over a run's encoders and its normalised texts.

It asks a member for task 2 alone only about the posts that it finds sexist, and it skips TF-IDF
members. It prints the seconds that it spent inside `pipeline()`'s calls.

Usage: python -m benchmarks.prediction.pipeline_script RUN FILE
"""

import sys
import time
from pathlib import Path

from transformers import pipeline

from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.ensemble.manifest import read_manifest
from exist_ensemble.tasks import ENSEMBLE, TASKS


def main(run: Path, file: Path) -> None:
    part, posts = read_manifest(run).parts[ENSEMBLE], posts_of(read_input(file))
    texts = [normalise(post.text, part.recipe.normalisation) for post in posts]
    lead, seconds = [0] * len(posts), 0.0  # of sexist votes over the others
    for member in (member for member in part.members_of(TASKS) if not member.base.is_ngrams):
        rows = [row for row, post in enumerate(posts) if post.language in member.base.languages]
        rows = [row for row in rows if "task1" in member.serves or lead[row] > 0]
        model, start = pipeline("text-classification", str(run / member.path)), time.perf_counter()
        answers = model([texts[row] for row in rows], batch_size=32, truncation=True)
        seconds += time.perf_counter() - start
        for row, answer in zip(rows, answers, strict=True):
            lead[row] += ("task1" in member.serves) * (-1 if answer["label"] == "non-sexist" else 1)
    print(seconds)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
