"""The process: load the model, listen, and finish what was accepted when told to stop."""

import os
import re
import signal
import socket
from functools import partial
from ipaddress import ip_address
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.errors import ExistError, Option, listed
from exist_ensemble.inference.model import Model, load
from exist_ensemble.inference.predictor import AnswerOptions
from exist_ensemble.progress import log
from exist_ensemble.run.hub import is_on_hub
from exist_ensemble.serve.app import create_app
from exist_ensemble.serve.connections import Connection
from exist_ensemble.serve.limits import Limits

TOKEN_VARIABLE = "EXIST_API_TOKEN"


def serve(
    run: str | None, host: str, port: int, limits: Limits, first_pass: bool, behind_proxy: bool
) -> None:
    if not re.fullmatch("[ -~]*", token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise ExistError(f"{TOKEN_VARIABLE} goes in a header, so it should be printable ASCII.")
    if not (token or behind_proxy or _is_loopback(host)):
        raise ExistError(
            f"On {listed([host])}, anyone who reaches this machine could use the service.",
            f"Set {TOKEN_VARIABLE} to require a token.",
            Option("leave that to a proxy which checks who calls", "behind-proxy"),
        )
    model = loaded_model(run, first_pass)
    # A folder's whole path is not for /health, which needs no token.
    name = "ready" if run is None else run if is_on_hub(run) else model.run.name
    server = server_of(create_app(model, name, limits, token), limits)
    with _listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        # uvicorn raises the signal again once it has finished, which would look like a kill.
        previous = signal.signal(signal.SIGTERM, server.handle_exit)
        try:
            log.info(f"Serving on http://{f'[{address}]' if ':' in address else address}:{port}")
            server.run([listener])
        finally:
            signal.signal(signal.SIGTERM, previous)


def loaded_model(run: str | None, first_pass: bool = False) -> Model:
    """With every language's members read, so that a damaged one stops the start."""
    model = load(run, first_pass=first_pass)
    posts = [Post("", "ready", language, "") for language in model.manifest.languages]
    foreign = Post("", "das ist heute wirklich schön", "", "")  # which loads the detector
    model.answer([*posts, foreign], AnswerOptions(need=Need.EVERYTHING))
    return model


def server_of(app: ASGIApp, limits: Limits) -> uvicorn.Server:
    protocol: Any = partial(Connection, limits)
    config = uvicorn.Config(
        app,
        http=protocol,
        ws="none",
        access_log=False,  # a post could be in a URL
        log_config=None,
        log_level="error",  # its warnings are about clients, who could fill the log
        server_header=False,
    )
    return uvicorn.Server(config)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise ExistError(
            f"Cannot listen on {listed([host])}, port {port}: {cause}.",
            "Choose another --host or --port.",
        ) from error
    # Connections inherit it. Without it, each answer's body waits for its headers' acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
