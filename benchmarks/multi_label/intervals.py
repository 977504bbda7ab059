"""A prediction file's five metrics, each with its bootstrap interval over the rows."""

import json
from pathlib import Path

import numpy as np
import typer

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.scoring.bootstrap import intervals
from exist_ensemble.scoring.pairing import pair_up, task_tables
from exist_ensemble.tasks import FINEGRAINED


def main(predictions: Path, gold: Path, resamples: int = 1000) -> None:
    aligned = pair_up(task_tables(predictions), gold, {}, ReadOptions())[FINEGRAINED].aligned
    result = intervals(aligned.scores, np.arange(len(aligned)), resamples)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    typer.run(main)
