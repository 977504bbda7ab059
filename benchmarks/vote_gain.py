"""A submission's scores by language and source, its calibration, and what the vote adds.

Intervals are the middle 95% of bootstrap resamples of the gold rows. They leave out the
variation between trainings. Resampling adds noise, which calibration error counts as error, so
that figure's interval leans high.
"""

import json
from pathlib import Path

import numpy as np
import typer

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.report.data import report_data
from exist_ensemble.scoring.bootstrap import Rows, intervals
from exist_ensemble.scoring.metrics import calibration_error
from exist_ensemble.scoring.pairing import pair_up, task_tables


def main(run: Path, submission: Path, gold: Path, resamples: int = 1000) -> None:
    pairs = pair_up(task_tables(submission), gold, {}, ReadOptions())
    task1, task2 = pairs["task1"].aligned, pairs["task2"].aligned
    found = report_data(run, usable_manifest(run), [gold], ReadOptions())
    truth = task1.gold.hard.argmax(axis=1)
    members_right = {  # NaN in a language that the member does not cover
        voter: np.where(np.isnan(own[:, 0]), np.nan, own.argmax(axis=1) == truth)
        for voter, own in found.probabilities["task1"].items()
    }
    mean_member = np.nanmean(list(members_right.values()), axis=0)
    answers = {
        name: (each.predicted.soft[each.predicted.hard], each.gold.hard[each.predicted.hard])
        for name, each in found.aligned.items()
    }

    def statistics(rows: Rows) -> dict[str, float]:
        accuracy = task1.scores(rows)["accuracy"]
        return {
            "task1_accuracy": accuracy,
            "task1_mean_member": mean_member[rows].mean(),
            "task1_vote_gain": accuracy - mean_member[rows].mean(),
            "task2_macro_f1": task2.scores(rows)["macro_f1"],
            **{
                f"{name}_calibration_error": calibration_error(score[rows], right[rows])
                for name, (score, right) in answers.items()
            },
        }

    groups = {"all": found.rows}
    for column in (found.languages, found.sources):
        groups |= {str(v): np.flatnonzero(column == v) for v in np.unique(column) if v}
    result = {group: intervals(statistics, rows, resamples) for group, rows in groups.items()}
    members = {
        language: {
            voter: round(float(right[groups[language]].mean()), 4)
            for voter, right in members_right.items()
            if not np.isnan(right[groups[language][0]])
        }
        for language in np.unique(found.languages).tolist()
    }
    print(json.dumps(result | {"task1_accuracy_by_member": members}, indent=2))


if __name__ == "__main__":
    typer.run(main)
