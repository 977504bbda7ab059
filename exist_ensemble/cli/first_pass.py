"""The command that gives a run its first pass."""

from pathlib import Path
from typing import Annotated

import typer

from exist_ensemble.cli.options import Reading, run_to_write
from exist_ensemble.cli.printing import print_table


def first_pass(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Posts like those to come. They need no labels."),
    ],
    run: Annotated[Path, run_to_write("The run folder, which gets one file.")],
    recall: Annotated[
        float, typer.Option(metavar="SHARE", help="Of each file's flags, the share to keep.")
    ] = 0.99,
    *,
    reading: Reading,
) -> None:
    """Fit the cheap model that predict --first-pass uses."""
    from exist_ensemble.training.first_pass import fit_first_pass

    print_table("held out", fit_first_pass(run, files, recall, reading))
