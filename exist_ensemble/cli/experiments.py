"""The commands that set trainings or runs side by side."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from exist_ensemble.cli.options import (
    Json,
    LabelledReading,
    OverwriteOut,
    Training,
    TrainingOptions,
)
from exist_ensemble.cli.printing import print_table
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.markup import Cells

if TYPE_CHECKING:
    from exist_ensemble.experiments.job import Job

Recipe = Annotated[str, typer.Option(metavar="NAME|FILE", help="The recipe to train.")]
Metric = Annotated[
    str | None, typer.Option(metavar="NAME", help="By default icm where it applies, else macro_f1.")
]


def cross_validate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of labelled posts.")],
    recipe: Recipe,
    folds: Annotated[int, typer.Option(metavar="N", help="How many folds.")] = 5,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table for the out-of-fold answers.")
    ] = None,
    overwrite: OverwriteOut = False,
    as_json: Json = False,
    *,
    training: Training,
) -> None:
    """Train a recipe without each fold of FILE, and score it on that fold."""
    from exist_ensemble.experiments import cross_validation

    scores = cross_validation.cross_validate(_job(file, recipe, training), folds, out, overwrite)
    if as_json:
        print(json.dumps(scores, indent=2))
        return
    for name, metrics in scores.items():
        rows = {}
        for metric, own in metrics.items():
            known = [value for value in own["folds"] if value is not None]
            spread = {
                "sd": "" if own["sd"] is None else own["sd"],
                "min": min(known),
                "max": max(known),
            }
            rows[metric] = {"mean": own["mean"], **spread, "pooled": own["pooled"]}
        print_table(f"{name}, {folds} folds", rows)


def tune(
    arguments: Annotated[list[str], typer.Argument(metavar="FILE", help="Labelled posts.")],
    recipe: Recipe,
    search: Annotated[
        list[str],
        typer.Option(
            metavar="KEY=VALUES...",
            help="Dotted recipe keys, each with a list (16,32), a range (2..5) or a log range "
            "(1e-5..1e-3:log). Repeatable.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="RECIPE.yaml", help="The best recipe, to write.")],
    trials: Annotated[int, typer.Option(metavar="N", help="How many in all.")] = 10,
    metric: Metric = None,
    prune: Annotated[bool, typer.Option(help="Whether to stop trials that lag.")] = True,
    seed: Annotated[int, typer.Option(metavar="N", help="For the choice of values.")] = 0,
    overwrite: OverwriteOut = False,
    as_json: Json = False,
    *,
    training: Training,
) -> None:
    """Search recipe keys on the held-out rows, and write the best recipe."""
    from exist_ensemble.experiments import tuning
    from exist_ensemble.experiments.space import parse_space

    # An option takes one value, so further searches after one --search arrive as arguments.
    more = [each for each in arguments if "=" in each and not os.path.lexists(each)]
    if len(files := [each for each in arguments if each not in more]) != 1:
        raise ExistError(
            f"Expected one FILE, found {listed(files)}. Put commas, and no spaces, between the "
            "values of a --search."
        )
    asked = tuning.Search(parse_space([*search, *more]), trials, metric, prune, seed)
    job = _job(Path(files[0]).expanduser(), recipe, training)
    outcome = tuning.tune(job, asked, out, overwrite)
    if as_json:
        print(outcome.model_dump_json(indent=2))
        return
    print_table(
        "trial",
        {
            f"{each.number}{' best' * (each == outcome.best)}": {
                **{key: json.dumps(value) for key, value in each.values.items()},
                "score": each.state if each.score is None else each.score,
            }
            for each in outcome.trials
        },
    )
    print(out)


def compare(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN RUN...", help="Run folders, or saved predictions.")
    ],
    gold: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Labelled posts; else the held-out rows. Repeat it to add EXIST's gold files.",
        ),
    ] = None,
    as_json: Json = False,
    out: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.md|FILE.tex", help="Write Markdown or LaTeX too. Repeatable."),
    ] = None,
    overwrite: OverwriteOut = False,
    metric: Metric = None,
    task: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this task. Repeatable.")
    ] = None,
    *,
    reading: LabelledReading,
) -> None:
    """Rank runs, with paired intervals, corrected p-values, training time and size."""
    from exist_ensemble.experiments import comparison, tables

    if reading != ReadOptions() and not gold:
        raise ExistError("The options for reading a file apply to --gold, and none was given.")
    outputs = [tables.checked_output(path, overwrite, gold or ()) for path in out or ()]
    compared = comparison.compare(runs, gold or (), reading, task or (), metric)
    for output in outputs:
        tables.write_tables(output, compared)
    if as_json:
        print(json.dumps({name: asdict(own) for name, own in compared.items()}, indent=2))
        return
    for table in tables.tables_of(compared):
        _print_unfolded(*table)


def _print_unfolded(caption: str, cells: Cells, left: int) -> None:
    """At its own width, since an interval or a name is hard to read over several lines."""
    header, *rows = cells
    columns = (Column(h, justify="left" if n < left else "right") for n, h in enumerate(header))
    table = Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    for row in rows:
        table.add_row(*row)
    print(caption)
    Console(markup=False, emoji=False, width=10_000).print(table)


def _job(file: Path, recipe: str, given: TrainingOptions) -> "Job":
    from exist_ensemble.experiments.job import Job

    return Job(file, recipe, given.task or (), given.overrides, given.gold or (), given.files)
