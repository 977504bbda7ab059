"""The commands that compare answers with gold labels."""

import json
from pathlib import Path
from typing import Annotated

import typer

import exist_ensemble
from exist_ensemble.cli.options import (
    Annotators,
    Columns,
    Labels,
    NoHeader,
    OverwriteOut,
    Quotes,
    RunOrReady,
    Where,
    read_options,
)
from exist_ensemble.cli.printing import print_table
from exist_ensemble.data.posts import SAMPLE_NOTICE, sample_test
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.model import READY
from exist_ensemble.progress import log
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
    columns: Columns = None,
    where: Where = None,
    no_header: NoHeader = False,
    quotes: Quotes = None,
    labels: Labels = None,
    annotators: Annotators = None,
) -> None:
    """Score predictions against gold labels, matching rows by id."""
    if gold is None:
        log.warning(SAMPLE_NOTICE)
        gold = sample_test(task_tables(predictions, run_number=run_number))
    reading = read_options(columns, where, no_header, quotes, labels, annotators)
    scores = exist_ensemble.evaluate(
        predictions,
        gold,
        breakdown=breakdown or not as_json,
        against=against,
        recipe=recipe,
        columns=reading.columns,
        where=reading.where,
        run_number=run_number,
        label_map=reading.label_map,
        header=reading.header,
        quotes=reading.quotes,
        annotators=reading.annotators,
    )
    if as_json:
        print(json.dumps(scores, indent=2))
        return
    for name, task in scores.items():
        by_language, by_class = task.pop("by_language"), task.pop("by_class")
        difference = task.pop("difference", {})
        print_table(name, {"all": task, **by_language})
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
    columns: Columns = None,
    where: Where = None,
    no_header: NoHeader = False,
    quotes: Quotes = None,
    labels: Labels = None,
    annotators: Annotators = None,
) -> None:
    """Write one page on what a run learned and where it fails."""
    from exist_ensemble.report.page import write_report

    golds = [path.expanduser() for path in gold or ()]
    if not (run or golds):  # the sample has EXIST's labels
        raise ExistError("Give --gold a file of posts with a 'sexist' column of yes and no.")
    reading = read_options(columns, where, no_header, quotes, labels, annotators)
    written = write_report((run or READY).expanduser(), golds, out.expanduser(), reading, overwrite)
    print(*written, sep="\n")
