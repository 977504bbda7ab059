"""The baseline for prediction: `pipeline()` in half precision, on posts sorted by length.

Each of a run's members answers its language's posts, and task 2's only those that the majority
finds sexist. The labels are printed as JSON.

Usage: python -m benchmarks.speed.pipeline_script RUN POSTS.jsonl DTYPE
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import torch
from transformers import pipeline


def classify(model: str, texts: list[str], dtype: str, max_length: int | None = None) -> list[str]:
    offline = {"use_kernels": False}  # which a GPU would download
    classifier = pipeline("text-classification", model, dtype=dtype, model_kwargs=offline)
    options = {"truncation": True, "max_length": max_length}
    lengths = [len(ids) for ids in classifier.tokenizer(texts, **options)["input_ids"]]
    order = sorted(range(len(texts)), key=lengths.__getitem__)
    size = 128 if torch.cuda.is_available() else 32
    answers = classifier([texts[row] for row in order], batch_size=size, **options)
    return [label for _, label in sorted(zip(order, (a["label"] for a in answers), strict=True))]


def vote(run: Path, task: str, posts: dict[int, dict], dtype: str) -> dict[int, str]:
    votes = defaultdict[int, Counter](Counter)
    for member in sorted(run.glob(f"{task}/*/seed-*")):
        if rows := [row for row, post in posts.items() if post["language"] == member.parent.name]:
            labels = classify(str(member), [posts[row]["text"] for row in rows], dtype)
            for row, label in zip(rows, labels, strict=True):
                votes[row][label] += 1
    return {row: counts.most_common(1)[0][0] for row, counts in votes.items()}


if __name__ == "__main__":
    run, file, dtype = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    posts = dict(enumerate(map(json.loads, file.read_bytes().splitlines())))
    first = vote(run, "task1", posts, dtype)
    sexist = {row: post for row, post in posts.items() if first[row] == "sexist"}
    labels = first | vote(run, "task2", sexist, dtype)
    print(json.dumps([labels[row] for row in posts]))
