"""Task 1 of a 2021 run on a later edition's dev tweets: its vote, and what each member adds.

The tweets are from another period, as the test posts are, so they show what the holdout cannot.
`gold` is the organisers' file of hard labels. The members' probabilities are printed too, so that
another vote can be tried without the run.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import typer

from exist_ensemble.data.files.answer_files import read_answer_files
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.ensemble.held_out import voter_means
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import Predictor, Resources, member_outputs
from exist_ensemble.scoring.bootstrap import Rows, intervals
from exist_ensemble.tasks import TASKS


def is_sexist(gold: Path) -> dict[str, bool]:
    records = read_answer_files(gold)["task1"].identified()
    return {id_: record.cells["task1"] == "YES" for id_, record in records}


def scores(truth: np.ndarray, sexist: np.ndarray, rows: Rows) -> dict[str, float]:
    right = np.where(truth, sexist, 1 - sexist)[rows]
    return {"accuracy": (right > 0.5).mean(), "log_loss": -np.log(right).mean()}


def change(truth: np.ndarray, old: np.ndarray, new: np.ndarray, rows: Rows) -> dict[str, float]:
    before, after = scores(truth, old, rows), scores(truth, new, rows)
    return {name: after[name] - before[name] for name in after}


def main(run: Path, tweets: Path, gold: Path) -> None:
    labels = is_sexist(gold)
    posts = [post for post in posts_of(read_input(tweets)) if post.id in labels]
    truth = np.array([labels[post.id] for post in posts])
    manifest = usable_manifest(run)
    detailed = Predictor(run, manifest, Resources()).in_detail(posts)
    outputs = member_outputs(manifest.members_of(["task1"]), detailed)
    means = voter_means([TASKS["task1"]], len(posts), outputs)["task1"]
    voters = {voter: own[:, 1] for voter, own in means.items()}  # NaN in another language
    mean = np.nanmean(list(voters.values()), axis=0)
    vote = np.array([each.prediction.scores["task1"]["sexist"] for each in detailed])

    members = {}
    for voter, own in voters.items():
        rows = np.flatnonzero(~np.isnan(own))
        without = np.nanmean([p for other, p in voters.items() if other != voter], axis=0)
        members[voter] = {
            "alone": intervals(partial(scores, truth, own), rows),
            "mean_without_it": intervals(partial(change, truth, mean, without), rows),
            "sexist": {posts[row].id: round(own[row], 4) for row in rows},
        }
    whole = intervals(partial(scores, truth, vote), np.arange(len(posts)))
    print(json.dumps({"rows": len(posts), "vote": whole, "members": members}))


if __name__ == "__main__":
    typer.run(main)
