"""The command that asks a language model."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from exist_ensemble.cli.options import OverwriteOut, Reading, overrides_of
from exist_ensemble.errors import ExistError, needing_extra


def _path(metavar: str, what: str) -> Any:
    return typer.Option(metavar=metavar, help=what)


def ask(
    form: Annotated[
        Literal["translate", "describe", "classify"],
        typer.Argument(case_sensitive=False, help="What to ask about each post."),
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of posts.")],
    server: Annotated[
        str, typer.Option(metavar="URL", help="An OpenAI-compatible API. It gets every post.")
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="As that server names it.")],
    out: Annotated[Path, _path("FILE", "A .jsonl, .csv, .tsv, .parquet or .xlsx file.")],
    key_from: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Send the key that this variable holds.")
    ] = None,
    parallel: Annotated[
        int, typer.Option(metavar="N", min=1, max=256, help="How many requests to send at once.")
    ] = 8,
    prompt: Annotated[Path | None, _path("FILE", "Your own instructions.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=VALUE", help="A field of every request. Repeatable."),
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="LANGUAGE", help="translate: into this one alone.")
    ] = None,
    pictures: Annotated[Path | None, _path("DIR", "describe: their folder; else FILE's.")] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="classify: this task; else the first. Repeatable."),
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="classify: by this recipe's tasks.")
    ] = None,
    definitions: Annotated[Path | None, _path("FILE", "classify: what the labels mean.")] = None,
    examples: Annotated[Path | None, _path("FILE", "classify: other, labelled posts.")] = None,
    shots: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="classify: examples a label; else 2.")
    ] = None,
    descriptions: Annotated[Path | None, _path("FILE", "classify: what describe wrote.")] = None,
    keep_columns: Annotated[
        bool, typer.Option("--keep-columns", help="classify: copy the input's columns.")
    ] = False,
    overwrite: OverwriteOut = False,
    *,
    reading: Reading,
) -> None:
    """Have a language model translate, describe or classify each post of FILE."""
    with needing_extra("ask", "ask"):
        from exist_ensemble.asking.job import Job
        from exist_ensemble.asking.server import Server

    own: dict[str, dict[str, Any]] = {
        "translate": {"to": to},
        "describe": {"pictures": pictures},
        "classify": {"task": task, "recipe": recipe, "definitions": definitions}
        | {"examples": examples, "shots": shots, "descriptions": descriptions}
        | {"keep_columns": keep_columns},
    }
    for other in (other for other in own if other != form):
        for name in (name for name, value in own[other].items() if value):
            raise ExistError(f"--{name.replace('_', '-')} is for `ask {other}`.", "Leave it out.")
    with closing(Server(server, model, key_from, overrides_of(settings))) as asked:
        job = Job(file, asked, out, reading, prompt, parallel, overwrite)
        getattr(job, form)(**own[form])
    print(out)
