"""`serve` as a process: starting and stopping."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import MagicMock

import httpx
import psutil
import pytest

from exist_ensemble import serve
from exist_ensemble.serve import server
from tests.conftest import COMMAND
from tests.loopback import allow_loopback
from tests.serve.conftest import metric, wait_until
from tests.serve.test_files import outcome, send


@pytest.mark.skipif(os.name == "nt", reason="needs SIGTERM")
def test_sigterm_finishes_what_was_accepted_and_leaves_no_post_behind(monkeypatch, tmp_path):
    allow_loopback(monkeypatch)
    monkeypatch.setenv("EXIST_API_TOKEN", "")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*COMMAND, "serve", "--port", "0"], **pipes) as process:
        try:
            url = process.stdout.readline().removeprefix("Serving on ").strip()
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, timeout=60) as client, ThreadPoolExecutor() as pool:
                assert client.get("/health").json()["run"] == "ready"
                client.get("/predict?text=private")
                texts = [f"private post number {n}" for n in range(200)]
                file = pool.submit(send, client, "\n".join(["text", *texts]))
                wait_until(lambda: metric(client, "exist_batch_texts_count"))
                waiting = pool.submit(client.post, "/predict", json={"texts": texts})
                wait_until(lambda: waiting.done() or metric(client, "exist_queue_texts") >= 200)
                for each in (*psutil.Process(process.pid).children(), process):  # as systemd does
                    with suppress(psutil.NoSuchProcess):
                        each.send_signal(signal.SIGTERM)
                assert len(waiting.result().json()["predictions"]) == 200
                assert outcome(file.result())[1]["done"] == 200
            assert (process.wait(60), process.stdout.read()) == (0, "")
            assert not [*tmp_path.iterdir()]
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("host", "token", "flags", "starts"),
    [
        ("0.0.0.0", "", [], False),
        ("", "", [], False),
        ("0", "", [], False),
        ("::", " ", [], False),
        ("192.0.2.1", "", [], False),
        ("localhost.example.org", "", [], False),
        ("0.0.0.0", "secret", [], True),
        ("0.0.0.0", "", ["--behind-proxy"], True),
        ("127.0.0.1", "", [], True),
        ("[::1]", "", [], True),
        ("localhost", "", [], True),
    ],
)
def test_it_is_never_open_by_accident(command, monkeypatch, host, token, flags, starts):
    """Nothing really listens."""
    listener = MagicMock()
    listener().__enter__().getsockname.return_value = host, 8000
    listener.reset_mock()
    monkeypatch.setattr(server, "_listener", listener)
    for name in ("loaded_model", "create_app", "server_of"):
        monkeypatch.setattr(server, name, MagicMock())
    monkeypatch.setenv("EXIST_API_TOKEN", token)
    status, _, err = command("serve", "--host", host, *flags)
    assert (status, listener.called) == ((0, True) if starts else (2, False))
    assert ("EXIST_API_TOKEN" in err, "--behind-proxy" in err) == (not starts, not starts)
    assert "secret" not in err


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
