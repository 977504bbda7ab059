"""Predictions' scores in each language, with bootstrap intervals. It needs no run."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.scoring.bootstrap import intervals
from exist_ensemble.scoring.pairing import pair_up, task_tables, under_recipe


def main(
    submission: Path,
    gold: Path,
    recipe: Annotated[str | None, typer.Option(help="The one that declares the tasks.")] = None,
    split: Annotated[str | None, typer.Option(help="A value of the gold's split column.")] = None,
) -> None:
    declared, reading = under_recipe(recipe, ReadOptions(where={"split": [split]} if split else {}))
    result = {}
    for task, pair in pair_up(task_tables(submission, declared), gold, declared, reading).items():
        groups = pair.rows_by_language() | {"all": np.arange(len(pair.aligned))}
        result[task] = {name: intervals(pair.aligned.scores, rows) for name, rows in groups.items()}
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    typer.run(main)
