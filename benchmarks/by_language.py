"""A submission's scores in each language, with bootstrap intervals. It needs no run."""

import json
from pathlib import Path

import numpy as np
import typer

from exist_ensemble.data.columns import Layout
from exist_ensemble.scoring.bootstrap import intervals
from exist_ensemble.scoring.pairing import pair_up, task_tables


def main(submission: Path, gold: Path) -> None:
    result = {}
    for task, pair in pair_up(task_tables(submission), gold, {}, Layout()).items():
        languages = np.array(pair.languages)
        groups = {str(code): np.flatnonzero(languages == code) for code in np.unique(languages)}
        groups["all"] = np.arange(len(languages))
        result[task] = {name: intervals(pair.aligned.scores, rows) for name, rows in groups.items()}
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    typer.run(main)
