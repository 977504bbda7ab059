"""The commands that make a run from data."""

from pathlib import Path
from typing import Annotated

import typer

import exist_ensemble
from exist_ensemble.cli.options import (
    File,
    Overwrite,
    Reading,
    Settings,
    Training,
    overrides_of,
    run_to_read,
    run_to_write,
)
from exist_ensemble.errors import ExistError
from exist_ensemble.recipe import BUNDLED, recipe_text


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
            "--from", metavar="DIR|ready", help="Adapt this run to FILE, even to a new --task."
        ),
    ] = None,
    overwrite: Overwrite = False,
    *,
    training: Training,
) -> None:
    """Train a recipe's members into a run folder, or resume doing so."""
    if source:
        from exist_ensemble.training.correcting import correct_run

        if not file or recipe or training.settings or training.gold or training.files:
            raise ExistError("--from takes a FILE of labels, --run, --task, and how to read FILE.")
        correct_run(file, source, run, training.reading, training.task or (), overwrite)
    else:
        exist_ensemble.train(
            file,
            run=run,
            recipe=recipe,
            tasks=training.task or (),
            overrides=training.overrides,
            overwrite=overwrite,
            gold=training.gold or (),
            unlabelled=training.unlabelled,
            negatives=training.negatives,
            validation=training.validation,
        )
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
    *,
    reading: Reading,
) -> None:
    """Train one small model on a run's probabilities."""
    from exist_ensemble.training import distillation

    distillation.distil(
        run,
        texts,
        out,
        recipe,
        overrides_of(settings),
        without or (),
        reading,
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
