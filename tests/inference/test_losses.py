"""Through the command line, nothing of the user's is lost or left lying about."""

import gzip
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from openpyxl import load_workbook

from tests.conftest import json_lines

RUN = Path(__file__).parents[1] / "released/format-4/export/run"
POSTS = "id,text\n1,alpha was early\n2,zero was late\n"
# Stops itself once a row is in the draft, and in the workbook's temporary file.
KILLED = """
import os, sys
from exist_ensemble import cli
from exist_ensemble.inference.summary import Summary

number, add = int(sys.argv.pop(1)), Summary.add
Summary.add = lambda own, *pair: os.kill(os.getpid(), number) if own.rows else add(own, *pair)
cli.main()
"""


@pytest.fixture
def predict(command, saved):
    def call(out, *options, file=None):
        return command("predict", file or saved(POSTS), "--run", RUN, "--out", out, *options)

    return call


def test_a_persons_labels_are_replaced_only_with_overwrite(predict, tmp_path):
    out = tmp_path / "a.xlsx"
    assert predict(out)[0] == predict(out, "--labels-only")[0] == 0
    book = load_workbook(out)
    book.active["C2"] = "my label"
    book.save(out)
    status, _, log = predict(out)
    assert (status, load_workbook(out).active["C2"].value) == (2, "my label")
    assert "add --overwrite" in log
    assert predict(out, "--overwrite")[0] == 0
    assert load_workbook(out).active["C2"].value != "my label"


def test_standard_input_is_never_replaced(predict, tmp_path, monkeypatch):
    predict(out := tmp_path / "a.csv", "--keep-columns")
    before = out.read_bytes()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(before)))
    assert "is an input" in predict(out, "--overwrite", file="-")[2]
    assert out.read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_kill_leaves_no_posts_behind(tmp_path, number):
    arguments = ["predict", "-", "--run", RUN, "--out", tmp_path / "a.xlsx", "--keep-columns"]
    done = subprocess.run(
        [sys.executable, "-c", KILLED, str(number.value), *arguments],
        input=POSTS.encode(),
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        capture_output=True,
    )
    assert done.returncode == 128 + number, done.stderr
    left = [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]
    assert [(path.parent.name, path.suffix) for path in left] == [(".a.xlsx.partial", ".json")]
    assert b"was early" not in left[0].read_bytes()


@pytest.mark.parametrize(
    "line",
    [
        "predict --run a --run b --text tea",
        "predict a.csv --out a.jsonl --out=b.jsonl",
        "predict a.csv --out b.csv --quotes --no-quotes",
        "predict a.csv --out b.csv --column text=a --column text=b",
        "train --run a --set holdout=own --set holdout=common",
        "evaluate a.csv --gold b.csv --gold c.csv",
        "evaluate a.csv --gold b.csv --label task1.1=sexist --label task1.1=non-sexist",
        "sample a.csv --size 1 --size 2 --out b.csv",
    ],
)
def test_a_second_value_is_refused(command, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, log = command(*line.split())
    assert status == 2
    assert "takes one value" in log


def test_a_table_may_have_only_some_tasks(predict, tmp_path):
    predict(out := tmp_path / "a.jsonl", "--task", "task2")
    assert [*json_lines(out)[0]] == ["id", "language", "task2", "task2_scores", "unanswered"]
    assert "Did you mean 'task" in predict(out, "--task", "task9")[2]


@pytest.mark.parametrize("way", ["file", "copied", "stream"])
def test_every_way_in_says_what_it_read(command, saved, tmp_path, monkeypatch, way):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(POSTS.encode())))
    out = ["--out", tmp_path / "a.csv"] * (way != "stream")
    status, answers, log = command(
        "predict", saved(POSTS) if way == "file" else "-", "--run", RUN, *out
    )
    assert status == 0
    assert log.count("text from 'text'") == log.count("alpha was early") == 1
    assert "alpha was early" not in answers


def test_a_home_folder_is_found_in_any_path(command, saved, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    saved("id,text,task1\n1,alpha was early,sexist\n2,zero was late,non-sexist\n")
    assert command("predict", "~/posts.csv", "--run", RUN, "--out", "~/a.csv")[0] == 0
    assert "accuracy" in command("evaluate", "~/a.csv", "--gold", "~/posts.csv")[1]


@pytest.mark.parametrize("options", [[], ["--keep-columns"]])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl"])
def test_a_file_is_opened_twice(predict, saved, tmp_path, monkeypatch, name, options):
    rows = [{"id": n, "text": f"alpha was early {n} times"} for n in range(30)]
    lines = ["id,text", *(f"{row['id']},{row['text']}" for row in rows)]
    content = "\n".join(map(json.dumps, rows) if "json" in name else lines).encode()
    file, opened, real = (
        saved(gzip.compress(content) if "gz" in name else content, name),
        [],
        io.open,
    )
    monkeypatch.setattr(io, "open", lambda at, *a, **k: opened.append(at) or real(at, *a, **k))
    assert predict(tmp_path / "out.csv", *options, file=file)[0] == 0
    assert 1 <= [*map(str, opened)].count(str(file)) <= 2
