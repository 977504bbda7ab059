"""The commands, and their log."""

import io
import logging
import sys

import typer

from exist_ensemble.cli.analysis import evaluate, report
from exist_ensemble.cli.experiments import compare, cross_validate, tune
from exist_ensemble.cli.first_pass import first_pass
from exist_ensemble.cli.predicting import export, predict
from exist_ensemble.cli.serving import serve
from exist_ensemble.cli.shares import estimate, sample
from exist_ensemble.cli.training import distil, recipes, train
from exist_ensemble.cli.uploading import upload
from exist_ensemble.progress import console, log

app = typer.Typer(
    help="Detect and categorise sexism in English and Spanish posts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(train, predict, serve, evaluate, report, sample, estimate),
    *(cross_validate, tune, compare, distil, export, first_pass, upload, recipes),
):
    app.command()(command)


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be beyond the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    log.addHandler(_ConsoleHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    app(prog_name="exist-ensemble")


class _ConsoleHandler(logging.Handler):
    """Prints above a progress bar instead of through it."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage())
