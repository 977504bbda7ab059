"""The Makefile and the built package, used as a user would use them."""

import json
import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

from exist_ensemble import evaluate
from exist_ensemble.data.posts import sample_test
from tests.conftest import run_process

ROOT = Path(__file__).parents[1]
VARIABLES = {"TRAIN", "TEST", "GOLD", "RECIPE", "RUN", "SET", "TEAM", "OUT", "OVERWRITE"}
VARIABLES |= {"UNLABELLED", "NEGATIVES", "VALIDATION", "LABELS", "NUMBER", "EDITION", "THRESHOLD"}


def environment():
    return {k: v for k, v in os.environ.items() if k not in VARIABLES and "MAKE" not in k}


def make(folder, *arguments):
    """The real Makefile, with `.venv` taken as up to date."""
    command = ("make", "-f", ROOT / "Makefile", "INSTALLED=", *arguments)
    return run_process(*command, cwd=folder, env=environment()).stdout


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "Makefile").symlink_to(ROOT / "Makefile")
    return tmp_path


@pytest.fixture
def recorded(tmp_path):
    """Run make on a machine with some GPUs, and give its first line and its command."""

    def call(gpus, *arguments):
        programs = tmp_path / ".venv" / "bin"
        programs.mkdir(parents=True, exist_ok=True)
        for name in ("python", "accelerate"):
            record = f'printf "%s\\n" {name} "$@" >command'
            (programs / name).write_text(f'#!/bin/sh\n[ "$1" = -c ] && echo {gpus} || {record}\n')
            (programs / name).chmod(0o755)
        first_line = make(tmp_path, *arguments).splitlines()[0]
        return first_line, (tmp_path / "command").read_text().splitlines()

    return call


@pytest.mark.parametrize(
    ("gpus", "variables", "recipe", "program"),
    [
        (0, [], "demo", "python"),
        (0, ["TRAIN=a.tsv"], "cpu", "python"),
        (1, ["TRAIN=a.tsv"], "gpu", "python"),
        (4, ["TRAIN=a.tsv"], "gpu", "accelerate"),
    ],
)
def test_make_picks_the_recipe_and_uses_every_gpu(recorded, gpus, variables, recipe, program):
    first_line, command = recorded(gpus, "train-task1", *variables)
    assert first_line.startswith(f"Recipe: {recipe}. Run: runs/{recipe}.")
    assert command[0] == "python"  # whose workers take the cards
    first_line, command = recorded(gpus, "predict")
    assert ("--num_processes 4" in " ".join(command)) == (gpus == 4)
    assert first_line.startswith(f"Run: runs/{recipe}.")
    assert command[0] == program


def test_make_trains_the_tasks_in_one_command(recorded):
    command = recorded(0, "train-task1", "train-task2")[1]
    assert command[3:8] == ["train", "--task", "task1", "--task", "task2"]


def test_make_passes_its_variables_as_text(recorded):
    name = "Ana's posts; `v2`, final.tsv"
    variables = (f"TRAIN={name}", "RECIPE=my recipes/a b.yaml", "SET=a.b=[1,2] c=*", "OVERWRITE=1")
    assert recorded(0, "train-task2", *variables)[1][3:] == [
        *("train", name, "--task", "task2", "--recipe", "my recipes/a b.yaml", "--run", "runs/a b"),
        *("--set", "a.b=[1,2]", "--set", "c=*", "--overwrite"),
    ]


def test_make_passes_a_later_editions_options(recorded):
    command = recorded(0, "train", "TRAIN=a.json", "LABELS=golds", "RECIPE=exist2025")[1][3:]
    assert command == [
        "train",
        "a.json",
        "--recipe",
        "exist2025",
        "--run",
        "runs/exist2025",
        "--gold",
        "golds",
    ]
    command = recorded(0, "predict", "NUMBER=2", "EDITION=2024")[1]
    assert command[-4:] == ["--run-number", "2", "--edition", "2024"]


@pytest.mark.parametrize(
    ("target", "advice"),
    [("predict", "train-task1"), ("evaluate", "predict"), ("report", "train-task1")],
)
def test_make_says_which_step_comes_first(checkout, target, advice):
    command = ["make", "INSTALLED=", target]
    done = subprocess.run(command, cwd=checkout, env=environment(), capture_output=True, text=True)
    assert done.returncode == 2
    assert f"`make {advice}` first" in done.stderr


@pytest.mark.download
def test_the_demo_with_its_real_encoders(checkout):
    assert "misogyny-non-sexual-violence" in make(checkout, "demo", "SET=tasks.task1.seeds=[1]")
    scores = evaluate(checkout / "submissions" / "exist2021_team.zip", sample_test(["task1"]))
    assert scores["task1"]["accuracy"] > 0.65  # chance is 0.5
    assert scores["task2"]["macro_f1"] > 0.3  # and 0.17
    assert make(checkout, "report").splitlines()[1] == "submissions/report.html"
    assert sum(path.stat().st_size for path in checkout.glob("runs/demo/**/*")) < 2e9
    shutil.rmtree(checkout / "runs")


def test_make_gives_the_multi_label_task_its_recipe_and_files(recorded):
    files = ("TRAIN=a.tsv", "UNLABELLED=b c.tsv", "NEGATIVES=d.tsv", "VALIDATION=e.tsv")
    assert recorded(0, "train-finegrained", *files)[1][3:] == [
        *("train", "a.tsv", "--task", "finegrained", "--recipe", "finegrained"),
        *("--run", "runs/finegrained", "--unlabelled", "b c.tsv", "--negatives", "d.tsv"),
        *("--validation", "e.tsv"),
    ]


@pytest.mark.download
def test_the_multi_label_task_with_its_real_encoder(checkout):
    settings = ("seeds=[1]", "hierarchy.lstm_size=100", "hierarchy.attention_size=100")
    smaller = "SET=" + " ".join(f"tasks.finegrained.{setting}" for setting in settings)
    assert "Mansplaining" in make(checkout, "train-finegrained", "predict", "evaluate", smaller)
    scores = evaluate(checkout / "submissions" / "exist2021_team", sample_test(["finegrained"]))
    assert scores["finegrained"]["macro_f1"] > 0.3  # chance is under 0.1


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_trains_and_predicts(tmp_path, backbone, source):
    project, home = tmp_path / "project", tmp_path / "home"
    for name in ("exist_ensemble", "recipes"):
        shutil.copytree(ROOT / name, project / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project)
    pip = (sys.executable, "-m", "pip")
    offline = ("--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir")
    if source == "wheel":
        run_process(*pip, "wheel", *offline, "--wheel-dir", tmp_path, project)
        [requirement] = tmp_path.glob("*.whl")
    else:
        git = ("git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.org")
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            run_process(*git, *step)
        requirement = f"git+{project.as_uri()}"
    run_process(*pip, "install", *offline, "--target", home, requirement)
    shutil.rmtree(project)

    # -S keeps out the checkout's editable install; the libraries come in through the path.
    path = os.pathsep.join([str(home), *site.getsitepackages()])

    def installed(*arguments):
        command = (sys.executable, "-S", home / "bin" / "exist-ensemble", *arguments)
        return run_process(*command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}).stdout

    settings = [f"backbones.en={backbone}", f"backbones.es={backbone}", "training.max_steps=2"]
    if source == "git":  # the wheel's case has trained encoders
        settings = ["backbones.en=tf-idf", "backbones.es=tf-idf"]
    settings += ["tasks.task1.seeds=[1]"]
    installed("train", "--run", "run", *(part for each in settings for part in ("--set", each)))
    installed("predict", "--run", "run", "--out", "answers.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "answers.jsonl").read_text().splitlines()]
    assert len(rows) == 120
    assert all({"task1", "task2"} <= row.keys() for row in rows)
    assert (home / "exist_ensemble" / "report" / "page.html.jinja").is_file()
