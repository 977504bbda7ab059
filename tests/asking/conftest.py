import json
import math
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.conftest import json_lines
from tests.loopback import allow_loopback


def completion(content, *steps, finish="stop", **message):
    """Each step gives the probabilities of some tokens, of which the first was written."""

    def token(step):
        top = [{"token": text, "logprob": math.log(p)} for text, p in step.items()]
        return top[0] | {"top_logprobs": top}

    logprobs = {"content": [*map(token, steps)]} if steps else None
    message |= {"role": "assistant", "content": content}
    return (
        200,
        {},
        {"choices": [{"message": message, "finish_reason": finish, "logprobs": logprobs}]},
    )


def failure(status, message="no", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, headers, {"error": {"message": message}}


def post_in(body):
    content = body["messages"][-1]["content"]
    return json.loads(content if isinstance(content, str) else content[-1]["text"])["post"]


class MockServer(ThreadingHTTPServer):
    """`reply` is given a post's text and its request's body. None drops the connection."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.bodies, self.headers = f"http://127.0.0.1:{self.server_port}/v1", [], []
        self.reply = lambda text, body: completion(text.upper())

    @property
    def posts(self):
        return sorted(map(post_in, self.bodies))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.headers.append(dict(self.headers))
        is_known = self.path == "/v1/chat/completions"
        if reply := self.server.reply(post_in(body), body) if is_known else failure(404):
            status, headers, content = reply
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(content)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def new_server(monkeypatch):
    allow_loopback(monkeypatch)
    monkeypatch.setattr("exist_ensemble.asking.server._RETRIES", 1)
    with ExitStack() as stack:

        def start():
            mock = stack.enter_context(MockServer())
            Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(mock.shutdown)
            return mock

        yield start


@pytest.fixture
def server(new_server):
    return new_server()


@pytest.fixture
def posts(tmp_path):
    """Saves texts, or rows, with ids from 1."""

    def save(*rows, name="posts.jsonl"):
        rows = [{"text": row} if isinstance(row, str) else row for row in rows]
        rows = [{"id": str(n), "language": "en"} | row for n, row in enumerate(rows, start=1)]
        (path := tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return save


@pytest.fixture
def ask(command, server, tmp_path):
    """Gives the rows that were written, or else None, and what was said."""

    def call(form, file, *options, out="out.jsonl", url=server.url):
        named = ["--server", url, "--model", "mock", "--out", out := tmp_path / out]
        status, _, said = command("ask", form, file, *named, *options)
        assert status in (0, 2)
        if status:
            return None, said
        return json_lines(out) if out.suffix == ".jsonl" else out, said

    return call
