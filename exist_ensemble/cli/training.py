"""The commands that make a run from data."""

from pathlib import Path
from typing import Annotated

import typer

import exist_ensemble
from exist_ensemble.cli.options import (
    Annotators,
    Columns,
    File,
    Labels,
    NoHeader,
    Overwrite,
    Quotes,
    Run,
    Settings,
    Where,
    layout_of,
    overrides_of,
)
from exist_ensemble.data.columns import Layout
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.model import READY
from exist_ensemble.recipe import BUNDLED, recipe_text


def train(
    run: Run,
    file: File = None,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="By default finegrained for that task; otherwise demo on the sample, paper on a "
            "CUDA machine, and cpu elsewhere.",
        ),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="DIR|ready", help="Adapt this run to FILE's labels, with no recipe."
        ),
    ] = None,
    task: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Train only this task. Repeatable.")
    ] = None,
    settings: Settings = None,
    overwrite: Overwrite = False,
    gold: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE|DIR", help="EXIST's gold files for FILE's posts. Repeatable."),
    ] = None,
    columns: Columns = None,
    where: Where = None,
    no_header: NoHeader = False,
    quotes: Quotes = None,
    labels: Labels = None,
    annotators: Annotators = None,
    unlabelled: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Posts for adaptation and auxiliary tasks.")
    ] = None,
    negatives: Annotated[
        Path | None, typer.Option(metavar="FILE", help="General posts, for the s_det task.")
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Labelled posts to validate finegrained on.")
    ] = None,
) -> None:
    """Train a recipe's members into a run folder, or resume doing so."""
    layout = layout_of(columns, where, no_header, quotes, labels, annotators)
    if source:
        others = recipe or task or settings or overwrite or gold or unlabelled or negatives
        if not file or others or validation:
            raise ExistError("--from takes a FILE of corrections, --run, and how to read the file.")
        _adapt(file, source, run, layout)
        return
    given = {"where": layout.where or None, "header": layout.header and None, "quotes": quotes}
    exist_ensemble.train(
        file,
        run=run,
        recipe=recipe,
        tasks=task or (),
        overrides={f"columns.{role}": name for role, name in layout.columns.items()}
        | {f"label_map.{task}": values for task, values in layout.label_map.items()}
        | {key: value for key, value in given.items() if value is not None}
        | {f"annotators.{trait}": values for trait, values in layout.annotators.items()}
        | overrides_of(settings),
        overwrite=overwrite,
        unlabelled=unlabelled,
        negatives=negatives,
        validation=validation,
        gold=gold or (),
    )
    print(run)


def _adapt(file: Path, source: str, run: Path, layout: Layout) -> None:
    from exist_ensemble.training.correcting import correct_run

    start = READY if source == "ready" else Path(source).expanduser()
    correct_run(file.expanduser(), start, run.expanduser(), layout)
    print(run)


def distil(
    texts: Annotated[
        list[Path],
        typer.Argument(metavar="TEXTS...", help="The training file, and any unlabelled posts."),
    ],
    run: Annotated[Path, typer.Option(metavar="DIR", help="The teacher's run folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The student's run folder.")],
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
        layout_of(columns, where, no_header, quotes),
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
