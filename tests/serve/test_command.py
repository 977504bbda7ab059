"""`serve` as a process: starting, warning and stopping."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock

import httpx
import pytest

from exist_ensemble import serve
from exist_ensemble.serve import server
from tests.conftest import COMMAND
from tests.loopback import allow_loopback
from tests.serve.conftest import metric, wait_until
from tests.serve.test_load import begin_body


@pytest.mark.skipif(os.name == "nt", reason="needs SIGTERM")
def test_sigterm_finishes_what_was_accepted_and_the_log_has_no_post(monkeypatch):
    allow_loopback(monkeypatch)
    monkeypatch.setenv("EXIST_API_TOKEN", "")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*COMMAND, "serve", "--port", "0"], **pipes) as process:
        try:
            url = process.stdout.readline().removeprefix("Serving on ").strip()
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, timeout=60) as client, ThreadPoolExecutor() as pool:
                client.get("/predict?text=private")
                body = b'{"texts": ["private"]}'
                arriving = begin_body(client, len(body), body[:5])
                texts = [f"private post number {n}" for n in range(200)]
                waiting = pool.submit(client.post, "/predict", json={"texts": texts})
                wait_until(lambda: waiting.done() or metric(client, "exist_queue_texts"))
                process.send_signal(signal.SIGTERM)
                assert len(waiting.result().json()["predictions"]) == 200
                with arriving:
                    arriving.sendall(body[5:])
                    assert arriving.recv(12) == b"HTTP/1.1 200"
            assert (process.wait(60), process.stdout.read()) == (0, "")
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("host", "token", "warns"),
    [
        ("0.0.0.0", "", True),
        ("::", " ", True),
        ("192.0.2.1", "", True),
        ("0.0.0.0", "secret", False),
        ("127.0.0.1", "", False),
        ("::1", "", False),
    ],
)
def test_it_warns_when_it_is_open_without_a_token(command, monkeypatch, host, token, warns):
    """Nothing really listens."""
    listener = MagicMock()
    listener.__enter__().getsockname.return_value = host, 8000
    monkeypatch.setattr(server, "_listener", lambda *_: listener)
    monkeypatch.setattr(server, "loaded_models", MagicMock())
    monkeypatch.setattr(server, "uvicorn", MagicMock())
    monkeypatch.setenv("EXIST_API_TOKEN", token)
    status, _, err = command("serve", "--host", host)
    assert (status, "Set EXIST_API_TOKEN" in err, "secret" in err) == (0, warns, False)


def test_a_port_in_use_gets_a_message(command, counted):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = command("serve", "--run", counted(), "--port", taken.getsockname()[1])
    assert (status, "Choose another --host or --port" in err) == (2, True)


def test_a_damaged_member_stops_the_start(command, counted):
    shutil.copy((run := counted()) / "run.json", next(run.rglob("weight.json")))
    status, _, err = command("serve", "--run", run, "--port", 0)
    assert (status, "is damaged" in err) == (2, True)


def test_a_first_pass_that_the_run_lacks_stops_the_start(command, counted):
    status, _, err = command("serve", "--run", counted(), "--port", 0, "--first-pass")
    assert (status, "has no first pass" in err) == (2, True)


def test_without_its_extra_it_says_how_to_install_it(command, monkeypatch):
    monkeypatch.delattr(serve, "server")
    monkeypatch.delitem(sys.modules, server.__name__)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    status, _, err = command("serve")
    assert (status, "pip install 'exist-ensemble[serve]'" in err) == (2, True)
