"""The commands, and their log."""

import io
import logging
import sys
from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand

from exist_ensemble.cli.analysis import evaluate, report
from exist_ensemble.cli.asking import ask
from exist_ensemble.cli.experiments import compare, cross_validate, tune
from exist_ensemble.cli.first_pass import first_pass
from exist_ensemble.cli.groups import flattened
from exist_ensemble.cli.predicting import export, predict
from exist_ensemble.cli.serving import serve
from exist_ensemble.cli.shares import agreement, estimate, sample, threshold
from exist_ensemble.cli.training import distil, recipes, train
from exist_ensemble.cli.uploading import upload
from exist_ensemble.errors import ExistError
from exist_ensemble.processes import spare_the_collector
from exist_ensemble.progress import ConsoleHandler, log


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one. The parser would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: Counter[Any] = Counter(self.make_parser(ctx).parse_args([*args])[2])
        for option, times in given.items():
            if times > 1 and not (
                option.multiple or (option.is_flag and not option.secondary_opts)
            ):
                name = "/".join([*option.opts, *option.secondary_opts])
                raise ExistError(f"{name} takes one value, but was given {times}.", "Keep one.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Detect and categorise sexism in English and Spanish posts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(train, predict, serve, evaluate, report, sample, agreement, estimate, threshold),
    *(cross_validate, tune, compare, ask, distil, export, first_pass, upload, recipes),
):
    app.command(cls=_Command)(flattened(command))


def run() -> None:
    spare_the_collector()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be beyond the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    log.addHandler(ConsoleHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    app(prog_name="exist-ensemble")
