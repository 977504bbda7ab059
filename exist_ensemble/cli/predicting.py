"""The commands that use a run."""

import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path
from typing import Annotated, Literal, cast

import typer

import exist_ensemble
from exist_ensemble.cli.options import (
    File,
    FirstPass,
    OverwriteOut,
    Reading,
    Run,
    RunOrReady,
    run_to_write,
)
from exist_ensemble.cli.printing import explained, print_table, readable
from exist_ensemble.data.files.repairs import repaired
from exist_ensemble.data.posts import Post
from exist_ensemble.errors import ExistError, needing_extra
from exist_ensemble.inference import explanation
from exist_ensemble.inference.files import Copied, Options, copied, predict_file
from exist_ensemble.inference.model import READY
from exist_ensemble.inference.stream import predict_stream


def predict(
    run: RunOrReady = None,
    file: Annotated[
        str | None,  # a Path would lose a slash of a URI
        typer.Argument(
            metavar="[FILE]",
            help="A file, folder, quoted glob, or - for standard input; else the sample.",
        ),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="A .jsonl, .csv, .tsv, .parquet or .xlsx file; with --team or Ray, a folder.",
        ),
    ] = None,
    engine: Annotated[
        Literal["local", "ray"],
        typer.Option(case_sensitive=False, help="With ray, a cluster writes Parquet shards."),
    ] = "local",
    team: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write an EXIST submission and its zip.")
    ] = None,
    run_number: Annotated[int, typer.Option(metavar="N", help="The submission's, 1 to 3.")] = 1,
    edition: Annotated[
        int | None, typer.Option(metavar="YEAR", help="The submission's; by default the file's.")
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Write only this task; a submission keeps its others."),
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="POST", help="Answer this text instead of a file. Repeatable."),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="With --text, add the votes and the telling words.")
    ] = False,
    threshold: Annotated[
        float | None, typer.Option(metavar="P", help="Call a post sexist if its score is above P.")
    ] = None,
    labels_only: Annotated[
        bool, typer.Option("--labels-only", help="Leave a table's scores out, which is faster.")
    ] = False,
    keep_columns: Annotated[
        bool, typer.Option("--keep-columns", help="Copy the input's columns into the table.")
    ] = False,
    keep_going: Annotated[
        bool,
        typer.Option("--keep-going", help="Leave malformed rows unanswered."),
    ] = False,
    overwrite: OverwriteOut = False,
    first_pass: FirstPass = False,
    *,
    reading: Reading,
) -> None:
    """Label a file of posts, or a text."""
    if text and (file or out or team or task):
        raise ExistError("--text prints its answers, so it takes no FILE, --out, --team or --task.")
    if explain and not text:
        raise ExistError('--explain is for single posts. Give one with --text "...".')
    if explain and first_pass:
        raise ExistError("--explain asks every member, so it takes no --first-pass.")
    if engine == "ray" and (team or file == "-" or not out):
        raise ExistError(
            "--engine ray reads files and writes a folder of tables. Give --out FOLDER, and no "
            "--team, --text or standard input."
        )
    if engine != "ray" and any("://" in name for name in (file, out) if name):
        raise ExistError("A URI needs --engine ray. For one process, give paths on this machine.")
    if team and not run:
        raise ExistError(
            "The ready model does not have EXIST's labels. Train a run on the organisers' file: "
            "`exist-ensemble train FILE --run DIR`, or `make train-task1 TRAIN=FILE`. Then give "
            "--run DIR."
        )
    run, reading = run or READY, replace(reading, keep_going=keep_going)
    options = Options(
        threshold=threshold,
        reading=reading,
        labels_only=labels_only,
        keep_columns=keep_columns,
        edition=edition,
        run_number=run_number,
        first_pass=first_pass,
        tasks=tuple(task or ()),
        overwrite=overwrite,
    )
    if text and explain:
        model = exist_ensemble.load(run)
        posts = [Post("", repaired(each), "", "--text") for each in text]
        print("\n\n".join(map(explained, explanation.explain(model, posts, threshold))))
    elif text:
        predictions = exist_ensemble.load(run, first_pass=first_pass).predict(
            text, threshold=threshold
        )
        print("\n\n".join(map(readable, predictions)))
    elif out and engine == "ray":
        print(_predict_on_ray(file, run, out, options))
    elif file == "-" and not (out or team):
        predict_stream(cast(BufferedIOBase, sys.stdin.buffer), sys.stdout.buffer, run, options)
    elif out is not None:
        with _source(file) as source:
            paths = predict_file(source, run, Path(out).expanduser(), team, options)
        print(*paths, sep="\n", end="\n" * bool(paths))
    else:
        raise ExistError(
            "Say where the answers go: --out FILE.csv for a table, --team NAME --out DIR for a "
            'submission, or --text "..." to print one.'
        )


def export(
    run: Run,
    out: Annotated[Path, run_to_write("A new folder for the exported run.")],
    file: File = None,
) -> None:
    """Write a run as int8 ONNX, and check on FILE that it agrees with its source."""
    from exist_ensemble.training.export import export as export_run

    print_table("agreement", export_run(run, out, file))
    print(out)


def _predict_on_ray(file: str | None, run: Path, out: str, options: Options) -> Path:
    with needing_extra("ray", "--engine ray"):
        from exist_ensemble.engines.job import predict_shards

        return predict_shards(file, run, out, options)


def _source(file: str | None) -> AbstractContextManager[Path | Copied | None]:
    if file == "-":
        return copied(sys.stdin.buffer)
    return nullcontext(None if file is None else Path(file).expanduser())
