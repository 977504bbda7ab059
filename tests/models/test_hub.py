"""Backbones from the Hub, which is a mock on loopback."""

import hashlib
import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.tiny import as_converted_from_tensorflow, save_backbone

FIRST, SECOND = "a" * 40, "b" * 40
REFUSALS = {"gated": (403, "GatedRepo"), "absent": (404, "RepoNotFound"), "busy": (429, "")}
# One process, since importing is most of the time. It does not wait between a refusal's retries.
PROGRAM = """
import json, sys, threading, time
from exist_ensemble import ExistError, train
time.sleep = lambda seconds: None
for line in sys.stdin:
    try:
        train(**json.loads(line))
        print("trained", flush=True)
    except ExistError as error:
        print(" ".join(str(error).split()), flush=True)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        name, *_, file = self.path.removeprefix("/api/models").split("?")[0].split("/")[2:] * 2
        path = self.server.folder / file
        content = path.read_bytes() if path.is_file() else b"[]" * ("/tree/" in self.path)
        status, code = REFUSALS.get(name, (200, "") if content else (404, "EntryNotFound"))
        if name == "dropped":
            return
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", self.server.commit)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content * (self.command == "GET"))

    do_GET = do_POST = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def hub(tmp_path_factory, english_file, recipe):
    home = tmp_path_factory.mktemp("hub")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder = as_converted_from_tensorflow(save_backbone(home / "model"))
    server.commit, server.requests, server.cache = FIRST, [], home / "cache"
    Thread(target=server.serve_forever, daemon=True).start()
    env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
    env |= {"HF_HUB_CACHE": str(server.cache), "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PROGRAM], env=env, text=True, **pipes) as process:

        def train(name, run, task="task1"):
            overrides = {"backbones.en": f"org/{name}", "training.max_steps": 1}
            paths = {"file": str(english_file), "recipe": str(recipe), "run": str(run)}
            server.requests.clear()
            print(json.dumps(paths | {"tasks": task, "overrides": overrides}), file=process.stdin)
            process.stdin.flush()
            return process.stdout.readline().strip()

        server.train = train
        yield server
    server.shutdown()


def revision(run):
    return json.loads((run / "run.json").read_text())["parts"]["ensemble"]["revisions"]["org/bert"]


def test_a_backbone_is_fetched_once_and_a_run_keeps_its_revision(hub, tmp_path):
    assert hub.train("bert", tmp_path / "first") == "trained"
    assert hub.requests.count("/org/bert/resolve/main/pytorch_model.bin") + hub.requests.count(
        f"/org/bert/resolve/{FIRST}/pytorch_model.bin"
    ) in (1, 2)  # its size, and its content
    assert not [path for path in hub.requests if "discussions" in path or "commits" in path]
    assert (hub.train("bert", tmp_path / "second"), hub.requests) == ("trained", [])
    (hub.cache / "models--org--bert/refs/main").write_text(SECOND)
    assert (hub.train("bert", tmp_path / "first", "task2"), hub.requests) == ("trained", [])
    assert revision(tmp_path / "first") == FIRST


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("gated", "Accept its terms"),
        ("busy", "Wait a few minutes"),
        ("dropped", "cannot be reached"),
        ("absent", "Replace it"),
    ],
)
def test_each_refusal_has_its_own_advice(hub, tmp_path, name, advice):
    message = hub.train(name, tmp_path / "run")
    assert advice in message
    assert ("Replace it" in message) == (name == "absent")
