"""The command that answers over HTTP."""

from typing import Annotated

import typer

from exist_ensemble.cli.options import FirstPass, RunOrReady
from exist_ensemble.errors import needing_extra
from exist_ensemble.inference.model import READY
from exist_ensemble.serve.limits import Limits


def serve(
    run: RunOrReady = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 opens it to other machines.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    first_pass: FirstPass = False,
    max_body: Annotated[int, typer.Option(min=1, help="Bytes a request.")] = Limits.body,
    max_texts: Annotated[int, typer.Option(min=1, help="Texts a request.")] = Limits.texts,
    max_queue: Annotated[int, typer.Option(min=1, help="Texts that may wait.")] = Limits.queue,
    max_file: Annotated[int, typer.Option(min=1, help="Bytes a spreadsheet.")] = Limits.file,
    max_rows: Annotated[int, typer.Option(min=1, help="Rows a spreadsheet.")] = Limits.rows,
) -> None:
    """Answer programs and a web page over HTTP. Set EXIST_API_TOKEN to require a token."""
    with needing_extra("serve", "The service"):
        from exist_ensemble.serve import server

    limits = Limits(max_body, max_texts, max_queue, max_file, max_rows)
    server.serve((run or READY).expanduser(), host, port, limits, first_pass)
