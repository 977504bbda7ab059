"""The baseline: `pipeline()` in batches of 32, over a run's encoders and its normalised texts.

It asks a member for task 2 alone only about the posts that it finds sexist, and it skips TF-IDF
members. To save hours, it runs one batch in THIN and prints the seconds that the others would take.
That estimate goes by padded tokens: one long post makes its whole batch several times as costly, so
counting posts can be wrong by half.

Usage: python -m benchmarks.prediction.pipeline_script RUN FILE THIN
"""

import sys
import time
from itertools import chain, cycle
from pathlib import Path

from transformers import PreTrainedTokenizerBase, pipeline

from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.run.manifest import read_manifest
from exist_ensemble.tasks import ENSEMBLE, TASKS

BATCH = 32


def predict_plainly(run: Path, file: Path, thin: int) -> float:
    group, posts = read_manifest(run).groups[ENSEMBLE], posts_of(read_input(file))
    texts = [normalise(post.text, group.recipe.normalisation) for post in posts]
    lead, saved = [0] * len(posts), 0.0  # of sexist votes over the others
    for member in (member for member in group.members_of(TASKS) if member.spec.kind != "tf-idf"):
        rows = [row for row, post in enumerate(posts) if post.language in member.spec.languages]
        if not (rows := [row for row in rows if "task1" in member.serves or lead[row] > 0]):
            continue
        batches = [[texts[r] for r in rows[at : at + BATCH]] for at in range(0, len(rows), BATCH)]
        offline = {"use_kernels": False}  # which a GPU would download
        model = pipeline("text-classification", str(run / member.path), model_kwargs=offline)
        start = time.perf_counter()
        answers = model([*chain(*batches[::thin])], batch_size=BATCH, truncation=True)
        seconds = time.perf_counter() - start
        if thin > 1:
            tokens = [_padded(model.tokenizer, batch) for batch in batches]
            saved += seconds * sum(tokens) / sum(tokens[::thin]) - (time.perf_counter() - start)
        # Skipped posts borrow answers, so that task 2 gets the same share of them.
        for row, answer in zip(rows, cycle(answers), strict=False):
            lead[row] += ("task1" in member.serves) * (-1 if answer["label"] == "non-sexist" else 1)
    return saved


def _padded(tokenizer: PreTrainedTokenizerBase, batch: list[str]) -> int:
    return len(batch) * max(map(len, tokenizer(batch, truncation=True)["input_ids"]))


if __name__ == "__main__":
    print(predict_plainly(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
