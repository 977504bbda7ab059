import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import exist_ensemble
from exist_ensemble.recipe import load_recipe
from tests.conftest import COMMAND, run_process
from tests.tiny import HEADER, write_rows

AWKWARD = [
    ("en", "None", "en"),
    ("en", "", "en"),
    ("", "https://example.org/solo-un-enlace", "en"),
    ("", "😤😤", "en"),
    ("en", 'they call it "progress"\nand\tleave', "en"),
    ("en", "nice weather " * 500, "en"),
    ("", "mañana llueve otra vez", "es"),
    ("ES", "ok", "es"),
    ("", "@alguien the bus was early for once", "en"),
    ("en", "=SUM(A1) <i>x</i> [/red]", "en"),
]


def test_the_public_names():
    assert (
        exist_ensemble.__all__
        == "ExistError Prediction adapt estimate evaluate load sample train".split()
    )


def test_awkward_rows_each_get_one_prediction_in_order(command, run, tmp_path):
    rows = [["EXIST2021", f"{n:06}", "gab", *row[:2]] for n, row in enumerate(AWKWARD)]
    file = write_rows(tmp_path / "awkward.tsv", rows, HEADER[:5])
    status, out, err = command("predict", file, "--run", run, "--out", tmp_path / "out.jsonl")
    assert (status, out) == (0, f"{tmp_path / 'out.jsonl'}\n")
    assert "no text: 1" in err
    answers = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [answer["id"] for answer in answers] == [row[1] for row in rows]
    assert [answer["language"] for answer in answers] == [row[2] for row in AWKWARD]


def test_predict_then_evaluate(command, run, test_file, tmp_path):
    assert command("predict", test_file, "--run", run, "--team", "us", "--out", tmp_path)[0] == 0
    evaluation = ("evaluate", tmp_path / "exist2021_us", "--gold", test_file)
    scores = json.loads(command(*evaluation, "--json")[1])
    assert {task: list(metrics) for task, metrics in scores.items()} == {
        "task1": ["accuracy", "macro_f1"],
        "task2": ["accuracy", "macro_f1"],
    }
    assert "by_class" in json.loads(command(*evaluation, "--json", "--breakdown")[1])["task1"]
    lines = [line.split() for line in command(*evaluation)[1].splitlines() if line.strip()]
    assert ["all", *(f"{value:.4f}" for value in scores["task2"].values()), "300"] in lines
    assert {"en", "es", "misogyny-non-sexual-violence"} <= {line[0] for line in lines}


def test_no_name_is_cut_off_in_80_columns(command, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    gold = tmp_path / "gold.csv"
    gold.write_text(f"id,labels\n1,a\n2,{'z' * 90}\n")
    output = command("evaluate", gold, "--gold", gold)[1]
    assert {"finegrained", "subset_accuracy"} <= {*output.split()}
    assert output.count("z") == 90


def test_a_text_gets_a_readable_answer(command, run):
    _, out, _ = command("predict", "--run", run, "--text", "delta el tiempo era bueno delta")
    assert [line.split(" (")[0] for line in out.splitlines()] == [
        "language: es",
        "task1: sexist",
        "task2: objectification",
    ]


def test_a_printed_recipe_is_a_recipe(command, tmp_path):
    listed = [line.split()[0] for line in command("recipes")[1].splitlines()]
    assert listed == [
        path.stem for path in sorted(Path(__file__).parents[1].glob("recipes/*.yaml"))
    ]
    (tmp_path / "mine.yaml").write_text(command("recipes", "cpu")[1])
    assert load_recipe(tmp_path / "mine.yaml") == load_recipe("cpu")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--run", "r", "--set", "epochs"], "expects KEY=VALUE"),
        (["train", "--run", "r", "--set", "training.epochs=1"], "unknown key 'epochs'"),
        (["train", "--run", "r", "--set", "tasks=[1"], "not valid YAML"),
        (["train", "[red]absent.tsv", "--run", "r", "--recipe", "cpu"], "[red]absent.tsv"),
        (["predict", "--run", "r", "--text", "a"], "is not a run"),
        (["predict", "a.tsv", "--run", "r"], "Say where the answers go"),
        (["predict", "a.tsv", "--run", "r", "--text", "a"], "takes no FILE"),
        (["evaluate", "absent.zip"], "Cannot read absent.zip"),
        (["evaluate", "."], "one file a task"),
    ],
)
def test_a_mistake_exits_2_with_one_message(command, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, out, err = command(*arguments)
    assert (status, out, err.count("Error: ")) == (2, "", 1)
    assert message in err.splitlines()[-1]


def test_help_and_evaluate_do_not_import_torch(test_file):
    for arguments in (["--help"], ["evaluate", test_file, "--gold", test_file]):
        log = run_process(sys.executable, "-X", "importtime", *COMMAND[1:], *arguments).stderr
        imported = {line.split("|")[-1].strip() for line in log.splitlines()}
        assert "exist_ensemble.cli" in imported
        assert "torch" not in imported


def test_a_terminal_shows_a_bar_with_the_member_epoch_and_time_left(english_file, recipe, tmp_path):
    arguments = ("train", english_file, "--recipe", recipe, "--run", tmp_path, "--task", "task2")
    terminal = os.environ | {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "120"}
    done = run_process(*COMMAND, *arguments, env=terminal)
    assert done.stdout == f"{tmp_path}\n"
    bars = [line for line in done.stderr.splitlines() if "%" in line]
    assert any("task2/en/seed-1 epoch 10/10" in bar and "left" in bar for bar in bars)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")
@pytest.mark.parametrize("arguments", [["recipes"], ["--help"]])
def test_a_full_disk_on_standard_output_gives_one_message(arguments):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, *arguments], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"Error: Cannot write: No space left on device.\n")


@pytest.mark.parametrize("library", ["typer", "safetensors"])
def test_ctrl_c_during_start_up_gives_one_message(tmp_path, library):
    (tmp_path / f"{library}.py").write_text("raise KeyboardInterrupt")
    done = subprocess.run([*COMMAND, "train", "--run", "r"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"Interrupted.\n")
