"""A prediction file's five metrics, each with its bootstrap interval over the rows."""

import json
from pathlib import Path

import numpy as np
import typer

from benchmarks.bootstrap import intervals
from exist_ensemble.scoring.evaluation import aligned, task_tables
from exist_ensemble.scoring.metrics import of_label_sets
from exist_ensemble.tasks import FINEGRAINED


def main(predictions: Path, gold: Path, resamples: int = 1000) -> None:
    tables = (task_tables(file)[FINEGRAINED] for file in (predictions, gold))
    _, truth, answers = aligned(FINEGRAINED, *tables)
    result = intervals(
        lambda rows: of_label_sets(truth[rows], answers[rows]), np.arange(len(truth)), resamples
    )
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    typer.run(main)
