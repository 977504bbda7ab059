"""A submission's scores by language and source, its calibration, and what the vote adds.

Intervals are the middle 95% of bootstrap resamples of the gold rows. They leave out the
variation between trainings. Resampling adds noise, which calibration error counts as error, so
that figure's interval leans high.
"""

import json
from pathlib import Path

import numpy as np
import typer

from benchmarks.bootstrap import Rows, intervals
from benchmarks.polls import poll_members
from exist_ensemble.data.table import read_table
from exist_ensemble.ensemble.manifest import read_manifest
from exist_ensemble.scoring.evaluation import aligned, task_tables
from exist_ensemble.scoring.metrics import calibration_error, overall
from exist_ensemble.tasks import ENSEMBLE, TASKS


def main(run: Path, submission: Path, gold: Path, resamples: int = 1000) -> None:
    submitted, truth = task_tables(submission), task_tables(gold)
    (_, *task1), (labels, *task2) = (aligned(name, submitted[name], truth[name]) for name in TASKS)
    vote_right = task1[0] == task1[1]
    polls, part = poll_members(run, gold), read_manifest(run).parts[ENSEMBLE]
    answers = polls.answers({name: part.rule(name) for name in TASKS})
    members_right = {  # NaN in a language that the member does not cover
        seat: np.where(np.isnan(said[:, 0]), np.nan, said.argmax(axis=1) == polls.gold["task1"])
        for seat, said in polls.said["task1"].items()
    }
    mean_member = np.nanmean(list(members_right.values()), axis=0)

    def statistics(rows: Rows) -> dict[str, float]:
        return {
            "task1_accuracy": vote_right[rows].mean(),
            "task1_mean_member": mean_member[rows].mean(),
            "task1_vote_gain": (vote_right - mean_member)[rows].mean(),
            "task2_macro_f1": overall(task2[0][rows], task2[1][rows], labels)["macro_f1"],
            **{
                f"{name}_calibration_error": calibration_error(
                    each.confidence[rows], (each.winners == polls.gold[name])[rows]
                )
                for name, each in answers.items()
            },
        }

    sources = np.array([r.cells.get("source", "") for r in read_table(gold, ("source",)).records])
    groups = {"all": np.arange(len(polls))}
    for column in (polls.languages, sources):
        groups |= {str(v): np.flatnonzero(column == v) for v in np.unique(column) if v}
    result = {group: intervals(statistics, rows, resamples) for group, rows in groups.items()}
    members = {
        language: {
            seat: round(float(right[groups[language]].mean()), 4)
            for seat, right in members_right.items()
            if not np.isnan(right[groups[language][0]])
        }
        for language in np.unique(polls.languages).tolist()
    }
    print(json.dumps(result | {"task1_accuracy_by_member": members}, indent=2))


if __name__ == "__main__":
    typer.run(main)
