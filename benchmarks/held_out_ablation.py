"""A run's held-out scores, and how they change with another vote or without one backbone.

Every variant's vote is cross-fitted. A change's interval is from paired bootstrap resamples of the
held-out rows. Nothing is trained, and no test label is read.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.ensemble.calibration import cross_fitted
from exist_ensemble.ensemble.held_out import HeldOut
from exist_ensemble.ensemble.vote import Answers
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.recipe import Vote
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.scoring.bootstrap import Rows, intervals
from exist_ensemble.scoring.metrics import overall
from exist_ensemble.tasks import ENSEMBLE, TASKS
from exist_ensemble.training.finalise import read_held_out
from exist_ensemble.training.plan import plan_group


def main(run: Path, train: Path, resamples: int = 1000) -> None:
    group = usable_manifest(run).groups[ENSEMBLE]
    plan = plan_group(Sources(train), group.recipe, list(TASKS))
    if plan.group.data_sha256 != group.data_sha256 or group.recipe.holdout == "own":
        raise typer.BadParameter(f"{run} has no shared holdout from {train}.")
    members, own = group.members_of(TASKS), group.recipe.vote
    held_out = read_held_out(plan, RunFolder(run), list(TASKS))
    votes = {
        "majority": Vote(),
        "mean": Vote(method="mean"),
        "mean, calibrated": Vote(method="mean", calibrate=True),
        "mean, calibrated, thresholds": Vote(method="mean", calibrate=True, tune_thresholds=True),
        "weighted, calibrated, thresholds": Vote(
            method="weighted", calibrate=True, tune_thresholds=True
        ),
    }
    variants = {name: cross_fitted(held_out, vote) for name, vote in votes.items() if vote != own}
    for base in dict.fromkeys(member.spec for member in members):
        voters = {member.voter for member in members if member.spec == base}
        kept = {
            t: {s: p for s, p in by.items() if s not in voters}
            for t, by in held_out.probabilities.items()
        }
        variants[f"without {base.name}"] = cross_fitted(replace(held_out, probabilities=kept), own)
    as_is, every = cross_fitted(held_out, own), np.arange(len(held_out))

    def change(answers: dict[str, Answers]) -> dict[str, dict[str, float]]:
        def differences(rows: Rows) -> dict[str, float]:
            new, old = (_scores(held_out, each, rows) for each in (answers, as_is))
            return {name: new[name] - old[name] for name in new}

        return intervals(differences, every, resamples)

    result = {
        "rows": len(every),
        "scores": intervals(lambda rows: _scores(held_out, as_is, rows), every, resamples),
        "changes": {name: change(answers) for name, answers in variants.items()},
    }
    print(json.dumps(result, indent=2))


def _scores(held_out: HeldOut, answers: dict[str, Answers], rows: Rows) -> dict[str, float]:
    (gold1, gold2), (task1, task2) = held_out.gold.values(), answers.values()
    labels = range(len(TASKS["task2"].labels))
    return {
        "task1_accuracy": (task1.winners == gold1)[rows].mean(),
        "task1_log_loss": -np.log(task1.scores[rows, gold1[rows]]).mean(),
        "task2_macro_f1": overall(gold2[rows], task2.winners[rows], labels)["macro_f1"],
    }


if __name__ == "__main__":
    typer.run(main)
