"""The command that answers over HTTP."""

from typing import Annotated, Any

import typer

from exist_ensemble.cli.options import FirstPass
from exist_ensemble.errors import needing_extra
from exist_ensemble.serve.limits import Limits


def _limit(what: str) -> Any:
    return typer.Option(min=1, help=what, rich_help_panel="Limits")


def serve(
    run: Annotated[
        str | None,
        typer.Option(metavar="DIR|hf://USER/REPO", help="The run; else the ready model."),
    ] = None,
    host: Annotated[
        str, typer.Option(help="0.0.0.0 opens it to other machines, and needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    behind_proxy: Annotated[
        bool,
        typer.Option("--behind-proxy", help="A proxy checks who calls, so no token is needed."),
    ] = False,
    first_pass: FirstPass = False,
    max_body: Annotated[int, _limit("Bytes a request.")] = Limits.body,
    max_texts: Annotated[int, _limit("Texts a request.")] = Limits.texts,
    max_characters: Annotated[int, _limit("Characters a post.")] = Limits.characters,
    max_queue: Annotated[int, _limit("Texts that may wait.")] = Limits.queue,
    max_file: Annotated[int, _limit("Bytes a file.")] = Limits.file,
    max_rows: Annotated[int, _limit("Rows a file.")] = Limits.rows,
    max_seconds: Annotated[
        float, _limit("Seconds to send a request, or to take its answer.")
    ] = Limits.seconds,
) -> None:
    """Answer programs and a web page over HTTP. Set EXIST_API_TOKEN to require a token."""
    with needing_extra("serve", "The service"):
        from exist_ensemble.serve import server

    limits = Limits(max_body, max_texts, max_characters, max_queue, max_file, max_rows, max_seconds)
    server.serve(run, host, port, limits, first_pass, behind_proxy)
