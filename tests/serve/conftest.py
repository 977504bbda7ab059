import socket
import time
from contextlib import ExitStack
from threading import Event, Thread

import httpx
import pytest
import uvicorn

from exist_ensemble.inference.model import READY
from exist_ensemble.serve.app import create_app
from exist_ensemble.serve.batcher import Models
from exist_ensemble.serve.limits import Limits
from exist_ensemble.serve.server import loaded_models
from tests.loopback import allow_loopback


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("It never happened.")


def metric(client, name):
    lines = client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


class Held:
    """A model that records its calls, and answers only while `free` is set."""

    def __init__(self, model):
        self.model, self.calls, self.free = model, [], Event()

    def predict(self, texts, **options):
        self.calls.append(texts)
        assert self.free.wait(60)
        if "poison pill" in texts:
            raise ValueError(texts)
        return self.model.predict(texts, **options)


@pytest.fixture(scope="session")
def ready():
    return loaded_models(READY).usual


@pytest.fixture
def held(ready):
    yield (model := Held(ready))
    model.free.set()


@pytest.fixture
def served(monkeypatch, ready):
    """Start a real server on loopback, and give a client for it."""
    allow_loopback(monkeypatch)

    def start(model=None, run=READY, token="", first_pass=False, **limits):
        models = Models(*[model or ready] * 2) if run == READY else loaded_models(run, first_pass)
        app = create_app(models, run, Limits(**limits), token)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        listener = socket.create_server(("127.0.0.1", 0))
        (thread := Thread(target=server.run, args=[[listener]], daemon=True)).start()
        started.callback(thread.join, 60)
        started.callback(setattr, server, "should_exit", True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        return started.enter_context(httpx.Client(base_url=url, timeout=60, verify=False))

    with ExitStack() as started:
        yield start
