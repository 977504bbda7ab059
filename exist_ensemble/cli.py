"""The command line: arguments in, one call, text out."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

import exist_ensemble
from exist_ensemble.data.posts import SAMPLE_NOTICE, sample_test
from exist_ensemble.ensemble.predict_file import predict_file
from exist_ensemble.errors import ExistError
from exist_ensemble.prediction import Prediction, named
from exist_ensemble.progress import console, log
from exist_ensemble.recipe import BUNDLED, parse_yaml, recipe_text
from exist_ensemble.scoring.evaluation import task_tables

app = typer.Typer(
    help="Detect and categorise sexism in English and Spanish posts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Run = Annotated[Path, typer.Option(metavar="DIR", help="The run folder.")]
File = Annotated[
    Path | None, typer.Argument(metavar="[FILE]", help="A table of posts; else the bundled sample.")
]


@app.command()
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
    task: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Train only this task. Repeatable.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a dotted recipe key. Repeatable."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a run with another recipe or other data.")
    ] = False,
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
    overrides = dict(map(_setting, settings or ()))
    exist_ensemble.train(
        file,
        run=run,
        recipe=recipe,
        tasks=task or (),
        overrides=overrides,
        overwrite=overwrite,
        unlabelled=unlabelled,
        negatives=negatives,
        validation=validation,
    )
    print(run)


@app.command()
def predict(
    run: Run,
    file: File = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A .jsonl, .csv, .tsv or .parquet file; with --team, a folder."),
    ] = None,
    team: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write an EXIST submission and its zip.")
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(help="Answer this text instead of a file. Repeatable.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="P", help="Call a post sexist if its score is above P.")
    ] = None,
    labels_only: Annotated[
        bool, typer.Option("--labels-only", help="Leave a table's scores out, which is faster.")
    ] = False,
) -> None:
    """Label a file of posts, or a text."""
    if text and (file or out or team):
        raise ExistError("--text prints its answer, so it takes no FILE, --out or --team.")
    if text:
        predictions = exist_ensemble.load(run).predict(text, threshold=threshold)
        print("\n\n".join(map(_readable, predictions)))
    elif out:
        paths = file and file.expanduser(), run.expanduser(), out.expanduser()
        for path in predict_file(*paths, team, threshold, labels_only):
            print(path)
    else:
        raise ExistError(
            "Say where the answers go: --out FILE.csv for a table, --team NAME --out DIR for a "
            'submission, or --text "..." to print one.'
        )


@app.command()
def evaluate(
    predictions: Annotated[
        Path, typer.Argument(help="A table, or a submission's folder, zip or single file.")
    ],
    gold: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The labelled posts; else the sample's.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print {task: {metric: value}}.")] = False,
    breakdown: Annotated[
        bool, typer.Option("--breakdown", help="Add the scores by language and class to --json.")
    ] = False,
) -> None:
    """Score predictions against gold labels, matching rows by id."""
    breakdown = breakdown or not as_json
    if gold is None:
        log.warning(SAMPLE_NOTICE)
        gold = sample_test(task_tables(predictions))
    scores = exist_ensemble.evaluate(predictions, gold, breakdown=breakdown)
    if as_json:
        print(json.dumps(scores, indent=2))
        return
    for name, task in scores.items():
        by_language, by_class = task.pop("by_language"), task.pop("by_class")
        _print_table(name, {"all": task, **by_language})
        _print_table(f"{name} class", by_class)


@app.command()
def recipes(name: Annotated[str | None, typer.Argument()] = None) -> None:
    """List the bundled recipes, or print one to copy."""
    if name:
        print(recipe_text(name), end="")
        return
    for each in BUNDLED:
        print(f"{each:25}{recipe_text(each).splitlines()[0].removeprefix('# ')}")


def main() -> None:
    log.addHandler(_ConsoleHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="exist-ensemble")
    except ExistError as error:
        console.print(f"Error: {error}")
        sys.exit(2)


class _ConsoleHandler(logging.Handler):
    """Prints above a progress bar instead of through it."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage())


def _setting(pair: str) -> tuple[str, Any]:
    key, equals, value = pair.partition("=")
    if not (key.strip() and equals):
        raise ExistError(
            f"--set expects KEY=VALUE, as in training.learning_rate=1e-4; found {pair!r}."
        )
    # YAML reserves a leading @, which a mention token is likely to have.
    return key.strip(), value if value.startswith("@") else parse_yaml(value, f"--set {pair}")


def _readable(prediction: Prediction) -> str:
    lines = [f"language: {prediction.language}"]
    for task, answer in prediction.labels.items():
        scores = prediction.scores[task]
        shown = [f"{label} (probability {scores[label]:.2f})" for label in named(answer)]
        lines += [f"{task}: {each}" for each in shown or ["none"]]
    return "\n".join(lines)


def _print_table(title: str, rows: dict[str, dict[str, float]]) -> None:
    columns = (Column(name, justify="right", overflow="fold") for name in next(iter(rows.values())))
    table = Table(
        Column(title, overflow="fold"), *columns, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1)
    )
    for name, values in rows.items():
        table.add_row(
            name, *(f"{v:.4f}" if isinstance(v, float) else str(v) for v in values.values())
        )
    Console(markup=False, emoji=False).print(table)
