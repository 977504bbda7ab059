"""The installs without torch, as documented: from a wheel, with no lock file, and offline."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
from openpyxl import load_workbook

from tests.conftest import run_process
from tests.loopback import allow_loopback
from tests.serve.test_files import outcome, rows_of, send, workbook

ROOT = Path(__file__).parents[2]
POSTS = {
    "Women are too stupid to be allowed to vote.": "yes",
    "Las mujeres son unas inútiles que solo sirven para limpiar.": "yes",
    "Mi hermana es ingeniera y le encanta su trabajo.": "no",
}
TAUGHT = {
    f"The {which} team {words}": label
    for which in ("red", "blue", "green", "old", "new", "home", "away", "first")
    for words, label in (("should stick to knitting", "yes"), ("won on Sunday", "no"))
}
OFFLINE = """import sys
def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        raise SystemExit(event)
sys.addaudithook(refuse)
"""


def requirements(name):
    lines = (ROOT / f"requirements-{name}.txt").read_text().splitlines()
    return {line for line in lines if not line.startswith(("#", "--"))}


def test_their_ranges_are_the_packages():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    usual, extra = {*project["dependencies"]}, {*project["optional-dependencies"]["serve"]}
    assert requirements("predict") < usual
    assert extra <= requirements("serve") < usual | extra


@pytest.fixture
def home(tmp_path):
    run_process(sys.executable, "-m", "venv", "--without-pip", home := tmp_path / "environment")
    [libraries] = home.glob("lib/*/site-packages")
    (libraries / "offline.py").write_text(OFFLINE)
    yield home
    shutil.rmtree(home)


def install(home, *what):
    [libraries] = home.glob("lib/*/site-packages")
    (libraries / "offline.pth").write_text("")  # pip runs in it too
    usual = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pip = (sys.executable, "-m", "pip", "--quiet", "--python", home)
    run_process(*pip, "install", "--no-compile", *what, env=usual)
    (libraries / "offline.pth").write_text("import offline")
    large = {"torch", "transformers", "sklearn", "scipy", "pyarrow", "pandas"}
    assert not large & {path.name for path in libraries.iterdir()}


@pytest.mark.download
@pytest.mark.skipif(os.name == "nt", reason="needs SIGTERM")
def test_they_predict_and_serve_the_ready_model_and_an_adapted_run(
    home, command, tmp_path, monkeypatch
):
    (tmp_path / "posts.xlsx").write_bytes(workbook(["Comment"], *zip(POSTS | TAUGHT)))
    (taught := tmp_path / "taught.xlsx").write_bytes(
        workbook(["text", "sexist"], *(POSTS | TAUGHT).items())
    )
    status, _, err = command("train", taught, "--from", "ready", "--run", tmp_path / "mine")
    assert status == 0, err
    build = ("wheel", "--quiet", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path)
    run_process(sys.executable, "-m", "pip", *build, ROOT)
    program, alone = home / "bin/exist-ensemble", {"cwd": tmp_path, "env": {"HOME": str(tmp_path)}}

    install(home, "--requirement", ROOT / "requirements-predict.txt")
    install(home, "--no-deps", *tmp_path.glob("*.whl"))
    for run, labels in (("ready", POSTS), ("mine", POSTS | TAUGHT)):
        chosen = () if run == "ready" else ("--run", run)
        run_process(program, "predict", "posts.xlsx", *chosen, "--out", f"{run}.xlsx", **alone)
        header, *rows = load_workbook(tmp_path / f"{run}.xlsx").active.values
        assert [row[header.index("sexist")] for row in rows[: len(labels)]] == [*labels.values()]

    install(home, "--requirement", ROOT / "requirements-serve.txt")
    allow_loopback(monkeypatch)
    serve = [program, "serve", "--run", "mine", "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True, **alone) as process:
        try:
            said = process.stderr.readline()
            assert said.startswith("Serving on "), said + process.stderr.read()
            with httpx.Client(base_url=said.split()[-1], timeout=60) as client:
                for path in ("/", "/docs", "/docs/static/swagger-ui-bundle.js", "/openapi.json"):
                    assert client.get(path).status_code == 200
                reply = client.post("/predict", json={"texts": [*TAUGHT, "A new post"]}).json()
                assert [row["learnt"] for row in reply["predictions"]] == [True] * 16 + [False]
                content = json.dumps([{"text": text} for text in POSTS | TAUGHT])
                answers, _ = outcome(send(client, content, "posts.json", to="csv"))
                assert {row["text"]: row["sexist"] for row in rows_of(answers)} == POSTS | TAUGHT
                assert outcome(send(client, taught.read_bytes(), taught.name))[1]["done"] == 19
                refused = send(client, b"PAR1", "posts.parquet")
                assert (refused.status_code, "pyarrow" in refused.text) == (422, True)
            process.terminate()
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()
