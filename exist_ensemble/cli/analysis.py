"""The commands that compare answers with gold labels."""

import json
from pathlib import Path
from typing import Annotated

import typer

from exist_ensemble.cli.options import (
    LabelledReading,
    OverwriteOut,
    RunOrReady,
)
from exist_ensemble.cli.printing import print_table
from exist_ensemble.data.posts import SAMPLE_NOTICE, sample_test
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.model import READY
from exist_ensemble.markup import DASH
from exist_ensemble.progress import log
from exist_ensemble.scoring.evaluation import score
from exist_ensemble.scoring.pairing import task_tables


def evaluate(
    predictions: Annotated[
        Path, typer.Argument(help="A table, or a submission's folder, zip or single file.")
    ],
    gold: Annotated[
        Path | None,
        typer.Option(metavar="FILE|DIR", help="Labelled posts or gold files; else the sample's."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print {task: {metric: value}}.")] = False,
    breakdown: Annotated[
        bool, typer.Option("--breakdown", help="Add the scores by language and class to --json.")
    ] = False,
    against: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Compare with these other predictions.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="The recipe that declares the tasks.")
    ] = None,
    run_number: Annotated[
        int | None, typer.Option(metavar="N", help="Which of a submission's runs to score.")
    ] = None,
    *,
    reading: LabelledReading,
) -> None:
    """Score predictions against gold labels, matching rows by id."""
    if gold is None:
        log.warning(SAMPLE_NOTICE)
        gold = sample_test(task_tables(predictions, run_number=run_number))
    in_full = breakdown or not as_json
    scores = score(predictions, gold, reading, in_full, against, recipe, run_number)
    if as_json:
        print(json.dumps(scores, indent=2))
        return
    for name, task in scores.items():
        by_language, by_class = task.pop("by_language"), task.pop("by_class")
        difference = task.pop("difference", {})
        print_table(name, {"all": task, **by_language})
        for absent in (own for own in by_class.values() if not own["rows"]):
            absent.update(recall=DASH, f1=DASH)
        print_table(f"{name} class", by_class)
        print_table(f"{name} minus the other's, with 95% ends", difference)


def report(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    run: RunOrReady = None,
    gold: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Labelled posts; else the sample's. Repeat it to add EXIST's separate gold files.",
        ),
    ] = None,
    overwrite: OverwriteOut = False,
    *,
    reading: LabelledReading,
) -> None:
    """Write one page on what a run learned and where it fails."""
    from exist_ensemble.report.page import write_report

    if not (run or gold):  # the sample has EXIST's labels
        raise ExistError("Give --gold a file of posts with a 'sexist' column of yes and no.")
    print(*write_report(run or READY, gold or (), out, reading, overwrite), sep="\n")
