"""The process: load the model, listen, and finish what was accepted when told to stop."""

import os
import re
import signal
import socket
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from exist_ensemble.errors import ExistError, listed
from exist_ensemble.inference.model import Model, without_first_pass
from exist_ensemble.inference.predictor import Resources
from exist_ensemble.progress import log
from exist_ensemble.run.manifest import read_manifest
from exist_ensemble.serve.app import create_app
from exist_ensemble.serve.batcher import Models
from exist_ensemble.serve.limits import Limits

TOKEN_VARIABLE = "EXIST_API_TOKEN"


def serve(run: Path, host: str, port: int, limits: Limits, first_pass: bool) -> None:
    if not re.fullmatch("[ -~]*", token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise ExistError(f"{TOKEN_VARIABLE} goes in a header, so it should be printable ASCII.")
    app = create_app(loaded_models(run, first_pass), run, limits, token)
    config = uvicorn.Config(
        app,
        access_log=False,  # a post could be in a URL
        log_level="warning",
        server_header=False,
        ws="none",
    )
    server = uvicorn.Server(config)
    with _listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not (token or ip_address(address).is_loopback):
            log.warning(
                f"Warning: {address} is open to other machines, and anyone who reaches it can use "
                f"the service. Set {TOKEN_VARIABLE} to require a token."
            )
        # uvicorn raises the signal again once it has finished, which would look like a kill.
        previous = signal.signal(signal.SIGTERM, server.handle_exit)
        try:
            log.info(f"Serving on http://{f'[{address}]' if ':' in address else address}:{port}")
            server.run([listener])
        finally:
            signal.signal(signal.SIGTERM, previous)


def loaded_models(run: Path, first_pass: bool = False) -> Models:
    """With every language's members read, so that a damaged one stops the start."""
    model = Model(run, Resources(isolated=True), first_pass)
    whole, languages = without_first_pass(model), read_manifest(run).languages
    whole.predict(["ready"] * len(languages), languages=languages)
    return Models(model, whole)


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise ExistError(
            f"Cannot listen on {listed([host])}, port {port}: {cause}. Choose another --host or "
            "--port."
        ) from error
    # Connections inherit it. Without it, each answer's body waits for its headers' acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
