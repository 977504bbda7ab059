"""The commands that make a run from data."""

from pathlib import Path
from typing import Annotated

import typer

import exist_ensemble
from exist_ensemble.cli.options import (
    Annotators,
    Columns,
    File,
    Golds,
    Labels,
    Negatives,
    NoHeader,
    Overwrite,
    Quotes,
    Settings,
    Tasks,
    Unlabelled,
    Validation,
    Where,
    overrides_of,
    read_options,
    run_to_read,
    run_to_write,
    training_overrides,
)
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.model import READY
from exist_ensemble.recipe import BUNDLED, recipe_text
from exist_ensemble.run.hub import run_folder


def train(
    run: Annotated[Path, run_to_write("The run folder.")],
    file: File = None,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="By default finegrained for that task; otherwise demo on the sample, gpu on a "
            "CUDA machine, and cpu elsewhere.",
        ),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="DIR|ready", help="Adapt this run to FILE's labels, with no recipe."
        ),
    ] = None,
    task: Tasks = None,
    settings: Settings = None,
    overwrite: Overwrite = False,
    gold: Golds = None,
    columns: Columns = None,
    where: Where = None,
    no_header: NoHeader = False,
    quotes: Quotes = None,
    labels: Labels = None,
    annotators: Annotators = None,
    unlabelled: Unlabelled = None,
    negatives: Negatives = None,
    validation: Validation = None,
) -> None:
    """Train a recipe's members into a run folder, or resume doing so."""
    reading = read_options(columns, where, no_header, quotes, labels, annotators)
    if source:
        others = recipe or task or settings or overwrite or gold or unlabelled or negatives
        if not file or others or validation:
            raise ExistError("--from takes a FILE of corrections, --run, and how to read the file.")
        _adapt(file, source, run, reading)
        return
    exist_ensemble.train(
        file,
        run=run,
        recipe=recipe,
        tasks=task or (),
        overrides=training_overrides(reading, settings),
        overwrite=overwrite,
        unlabelled=unlabelled,
        negatives=negatives,
        validation=validation,
        gold=gold or (),
    )
    print(run)


def _adapt(file: Path, source: str, run: Path, reading: ReadOptions) -> None:
    from exist_ensemble.training.correcting import correct_run

    start = READY if source == "ready" else run_folder(source)
    correct_run(file.expanduser(), start, run.expanduser(), reading)
    print(run)


def distil(
    texts: Annotated[
        list[Path],
        typer.Argument(metavar="TEXTS...", help="The training file, and any unlabelled posts."),
    ],
    run: Annotated[Path, run_to_read("The teacher's run.")],
    out: Annotated[Path, run_to_write("The student's run folder.")],
    without: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Leave out this test file's texts. Repeatable."),
    ] = None,
    recipe: Annotated[str, typer.Option(metavar="NAME|FILE", help="The student's.")] = "student",
    settings: Settings = None,
    overwrite: Overwrite = False,
    columns: Columns = None,
    where: Where = None,
    no_header: NoHeader = False,
    quotes: Quotes = None,
) -> None:
    """Train one small model on a run's probabilities."""
    from exist_ensemble.training import distillation

    distillation.distil(
        run.expanduser(),
        texts,
        out.expanduser(),
        recipe,
        overrides_of(settings),
        without or (),
        read_options(columns, where, no_header, quotes),
        overwrite,
    )
    print(out)


def recipes(name: Annotated[str | None, typer.Argument()] = None) -> None:
    """List the bundled recipes, or print one to copy."""
    if name:
        print(recipe_text(name), end="")
        return
    for each in BUNDLED:
        print(f"{each:25}{recipe_text(each).splitlines()[0].removeprefix('# ')}")
