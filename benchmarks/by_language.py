"""Predictions' scores in each language, with bootstrap intervals. It needs no run."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from exist_ensemble.data.columns import Layout
from exist_ensemble.recipe import load_recipe
from exist_ensemble.scoring.bootstrap import intervals
from exist_ensemble.scoring.pairing import pair_up, task_tables


def main(
    submission: Path,
    gold: Path,
    recipe: Annotated[str | None, typer.Option(help="The one that declares the tasks.")] = None,
    split: Annotated[str | None, typer.Option(help="A value of the gold's split column.")] = None,
) -> None:
    declared = load_recipe(recipe).definitions if recipe else {}
    layout, result = Layout(where={"split": [split]} if split else {}), {}
    for task, pair in pair_up(task_tables(submission, declared), gold, declared, layout).items():
        languages = np.array(pair.languages)
        groups = {code: np.flatnonzero(languages == code) for code in sorted({*pair.languages})}
        groups.pop("", None)
        groups["all"] = np.arange(len(languages))
        result[task] = {name: intervals(pair.aligned.scores, rows) for name, rows in groups.items()}
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    typer.run(main)
