"""The command that sends a run to the Hugging Face Hub."""

from typing import Annotated

import typer

from exist_ensemble.cli.options import Run
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.run import hub


def upload(
    to: Annotated[str, typer.Argument(metavar="hf://USER/REPO[@BRANCH]", help="Made if absent.")],
    run: Run,
    public: Annotated[
        bool, typer.Option("--public", help="Allow a public repository; a new one is made so.")
    ] = False,
) -> None:
    """Send a run and its card to the Hugging Face Hub, and print the name that loads it."""
    target, run = hub.HubRun.of(to), run.expanduser()
    print(hub.upload(run, usable_manifest(run), target, public))
