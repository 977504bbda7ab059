import socket
import time
from contextlib import ExitStack
from threading import Event, Thread

import httpx
import pytest

from exist_ensemble.serve.app import create_app
from exist_ensemble.serve.limits import Limits
from exist_ensemble.serve.server import loaded_model, server_of
from tests.loopback import allow_loopback


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)


def metric(client, name):
    lines = client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def requests(client, route, status):
    return metric(client, f'exist_requests_total{{route="{route}",status="{status}"}}')


def connect(client, sent=b""):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60)
    connection.sendall(sent)
    return connection


def begin_body(client, length, part=b"", path="/predict"):
    lines = [f"POST {path} HTTP/1.1", "Host: here", "Content-Type: application/json"]
    head = "\r\n".join([*lines, f"Content-Length: {length}", "", ""])
    return connect(client, head.encode() + part)


class Held:
    """A model that records its calls, and answers only while `free` is set."""

    def __init__(self, model):
        self.model, self.calls, self.free = model, [], Event()

    def __getattr__(self, name):
        return getattr(self.model, name)

    def answer(self, posts, options):
        self.calls.append(texts := [post.text for post in posts])
        assert self.free.wait(60)
        if "poison pill" in texts:
            raise ValueError(texts)
        return self.model.answer(posts, options)


@pytest.fixture(scope="session")
def ready():
    return loaded_model(None)


@pytest.fixture
def held(ready):
    yield (model := Held(ready))
    model.free.set()


@pytest.fixture
def served(monkeypatch, ready):
    """Start a real server on loopback, and give a client for it."""
    allow_loopback(monkeypatch)

    def start(model=None, run=None, token="", first_pass=False, **limits):
        model, limits = loaded_model(run, first_pass) if run else model or ready, Limits(**limits)
        server = server_of(create_app(model, "a run", limits, token), limits)
        listener = socket.create_server(("127.0.0.1", 0))
        (thread := Thread(target=server.run, args=[[listener]], daemon=True)).start()
        started.callback(thread.join, 60)
        started.callback(setattr, server, "should_exit", True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        client = started.enter_context(httpx.Client(base_url=url, timeout=60, verify=False))
        client.server = server
        return client

    with ExitStack() as started:
        yield start
