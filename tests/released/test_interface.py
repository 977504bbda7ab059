"""A program that uses every released name, argument, flag, make target and variable."""

import csv
import io
import json
import logging
import os
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from datasets import Dataset

import exist_ensemble
from exist_ensemble import ExistError, Prediction, evaluate, load, train
from tests.conftest import contents, json_lines, run_process

HERE = Path(__file__).parent
MIXED, OWN, LATER = (HERE / "format-4" / name for name in ("mixed", "own-tasks", "later-edition"))
TEXTS = ["alpha they walked through town alpha", "el tiempo era bueno esta tarde zero zero"]
WORDS = {
    "members": {"words": {"backbone": "tf-idf", "languages": ["en", "es"]}},
    "tasks": {"task1": {}, "task2": {}},
}
FINEGRAINED_FILES = {name: f"data/{name}.tsv" for name in ("unlabelled", "negatives", "validation")}


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    """A working directory with the data, a recipe that trains at once, and unusual headers."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(HERE / "data", "data")
    Path("words.yaml").write_text(yaml.safe_dump(WORDS))
    posts = pd.DataFrame(rows_of("data/posts.tsv")).rename(columns={"text": "Opinion"})
    posts["split"] = ["a", "a", "b", "b", "c", "c", "c", "c"] * 25
    posts.to_csv("odd.csv", index=False)


@pytest.fixture
def cli(command):
    def call(line, *more):
        status, out, log = command(*shlex.split(line), *more)
        assert status == 0, log
        return out

    return call


@pytest.fixture
def words():
    return train("data/posts.tsv", run="words", recipe="words.yaml")


@pytest.fixture
def golds():
    """A later edition's posts without labels, and their gold files."""
    tweets = json.loads(Path("data/tweets.json").read_text())
    bare = {k: {key: v[key] for key in ("id_EXIST", "lang", "tweet")} for k, v in tweets.items()}
    Path("bare.json").write_text(json.dumps(bare))
    Path("golds").mkdir()
    paths = []
    for task in ("task1", "task2", "task3"):
        firsts = {id_: tweet[f"labels_{task}"][0] for id_, tweet in tweets.items()}
        rows = [
            {"test_case": "EXIST2024", "id": id_, "value": {"-": "NO"}.get(v, v)}
            if isinstance(v, str)
            else {"test_case": "EXIST2024", "id": id_, "value": ["NO"] if v == ["-"] else v}
            for id_, v in firsts.items()
        ]
        paths.append(Path(f"golds/train_{task}_gold_hard.json"))
        paths[-1].write_text(json.dumps(rows))
    return paths


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if str(path).endswith(".tsv") else ","))


def tasks_of(run):
    return list(load(run).predict(TEXTS)[0].labels)


def test_the_public_names():
    assert {"ExistError", "Prediction", "evaluate", "load", "train"} <= {*exist_ensemble.__all__}
    assert issubclass(ExistError, Exception)
    assert str(ExistError("a message")) == "a message"
    with pytest.raises(ExistError, match="not a run"):
        load("data")


def test_a_prediction():
    fields = {"language": "en", "labels": {"t": "a"}, "scores": {"t": {"a": 0.75, "b": 0.25}}}
    prediction = Prediction(**fields)
    assert {name: getattr(prediction, name) for name in fields} == fields
    assert prediction == Prediction(**fields)
    assert repr(prediction) == "Prediction(language=en, t=a (0.75))"


def test_train(caplog):
    with caplog.at_level(logging.INFO, logger="exist_ensemble"):
        run = train("data/posts.tsv", run="run", recipe="words.yaml")
    assert any(record.name.startswith("exist_ensemble") for record in caplog.records)
    assert (run.resolve(), tasks_of(run)) == (Path("run").resolve(), ["task1", "task2"])
    other = {
        "file": Path("data/posts.tsv"),
        "run": Path("run"),
        "recipe": Path("words.yaml"),
        "tasks": ["task1"],
        "overrides": {"members.words.tasks": ["task1"], "tasks.task2": None},
    }
    with pytest.raises(ExistError, match="overwrite"):
        train(**other, overwrite=False)
    assert tasks_of(train(**other, overwrite=True)) == ["task1"]


def test_train_on_the_sample():
    assert tasks_of(train(run="run", recipe="words.yaml")) == ["task1", "task2"]


def test_train_with_gold_files(golds, cli):
    runs = [
        train("bare.json", run="folder", recipe="words.yaml", gold="golds"),
        train("bare.json", run="files", recipe="words.yaml", gold=golds),
    ]
    cli("train bare.json --run command --recipe words.yaml", *(f"--gold={g}" for g in golds))
    for run in (*runs, "command"):
        assert tasks_of(run) == ["task1", "task2", "task3"]


def test_train_with_the_finegrained_files(cli):
    """The run is kept only if all three files are read as they were."""
    released = HERE / "format-4/hierarchical"
    run, recipe = shutil.copytree(released / "run", "run"), released / "recipe.yaml"
    train("data/accounts.tsv", run=run, recipe=recipe, tasks="finegrained", **FINEGRAINED_FILES)
    flags = [f"--{name}={path}" for name, path in FINEGRAINED_FILES.items()]
    cli("train data/accounts.tsv --run run --task finegrained --recipe", recipe, *flags)
    assert contents(Path(run), "finegrained/*/*/*.*") == contents(released / "run", "*/*/*/*.*")
    with pytest.raises(ExistError, match="the training data"):
        train(
            "data/accounts.tsv", run=run, recipe=recipe, **FINEGRAINED_FILES | {"validation": None}
        )


@pytest.mark.parametrize("table", [list, pd.DataFrame, Dataset.from_list])
def test_tables_in_memory(table, words):
    rows = rows_of("data/posts.tsv")
    model = load(train(table(rows), run="run", recipe="words.yaml"))
    predictions = model.predict(table(rows))
    assert predictions == load(words).predict(
        [row["text"] for row in rows], languages=[row["language"] for row in rows]
    )
    answers = [{"id": row["id"], **p.labels} for row, p in zip(rows, predictions, strict=True)]
    assert evaluate(table(answers), table(rows))["task1"]["accuracy"] > 0.9


def test_load_and_predict():
    model = load(run=MIXED / "run")
    english, spanish = predictions = model.predict(TEXTS)
    assert isinstance(english, Prediction)
    assert (english.language, spanish.language) == ("en", "es")
    assert (english.labels["task1"], english.labels["finegrained"]) == ("sexist", ["Pay gap"])
    assert sum(english.scores["task2"].values()) == pytest.approx(1)
    assert load(str(MIXED / "run")).predict(texts=iter(TEXTS)) == predictions
    assert model.predict(TEXTS, languages=["en", None], threshold=None, columns=None) == predictions
    assert (
        model.predict([{"Opinion": t} for t in TEXTS], columns={"text": "Opinion"}) == predictions
    )
    assert [each.language for each in model.predict(TEXTS, languages="es")] == ["es", "es"]
    assert model.predict(TEXTS[0], threshold=0.99)[0].labels["task1"] == "non-sexist"
    assert model.predict([]) == []


def test_evaluate(words, cli):
    cli("predict data/posts.tsv --run words --out ours.csv")
    cli("predict data/posts.tsv --run words --out theirs.csv --threshold 0.999")
    scores = evaluate("ours.csv", "data/posts.tsv")
    assert {task: {*each} for task, each in scores.items()} == {
        task: {"accuracy", "macro_f1"} for task in ("task1", "task2")
    }
    assert json.loads(cli("evaluate ours.csv --gold data/posts.tsv --json")) == scores
    assert "accuracy" in cli("evaluate ours.csv --gold data/posts.tsv")
    full = evaluate(
        predictions=Path("ours.csv"),
        gold=Path("odd.csv"),
        breakdown=True,
        against="theirs.csv",
        columns={"text": "Opinion"},
        where={"split": ["a", "b"]},
    )
    task = full["task1"]
    assert (task["rows"], list(task["by_language"])) == (100, ["en", "es"])
    assert {*task["by_class"]} == {"sexist", "non-sexist"}
    assert {*task["difference"]["accuracy"]} == {"value", "low", "high"}
    assert task["difference"]["accuracy"]["value"] > 0
    printed = cli(
        "evaluate ours.csv --gold odd.csv --json --breakdown --against theirs.csv "
        "--column text=Opinion --where split=a --where split=b"
    )
    assert json.loads(printed) == full


def test_evaluate_with_a_recipe(cli):
    cli("predict data/own.csv --where split=test --out own.csv --run", OWN / "run")
    scores = evaluate(
        "own.csv", "data/own.csv", recipe=OWN / "recipe.yaml", where={"split": "test"}
    )
    assert "macro_f1_under_parent" in scores["kind"]
    assert {"instance_f1", "jaccard", "macro_f1", "micro_f1", "subset_accuracy"} <= {
        *scores["targets"]
    }
    line = "evaluate own.csv --gold data/own.csv --where split=test --json --recipe"
    assert json.loads(cli(line, OWN / "recipe.yaml")) == scores


def test_a_submission(cli):
    line = "predict data/tweets.json --team us --out out --run-number 2 --edition 2025 --run"
    cli(line, LATER / "run")
    assert Path("out/exist2025_us/task1_3_soft_us_2").is_file()
    scores = evaluate("out/exist2025_us", "data/tweets.json", run_number=2)
    assert {"icm", "icm_norm", "icm_soft", "icm_soft_norm", "cross_entropy"} <= {*scores["task1"]}
    line = "evaluate out/exist2025_us.zip --gold data/tweets.json --run-number 2 --json"
    assert json.loads(cli(line)) == scores


def test_the_commands_default_to_the_sample(cli):
    assert cli("train --run run --recipe words.yaml") == "run\n"
    cli("predict --run run --team us --out out")
    assert list(json.loads(cli("evaluate out/exist2021_us --json"))) == ["task1", "task2"]
    cli("export --run run --out exported")
    assert tasks_of("exported") == ["task1", "task2"]


def test_the_train_command(words, command, cli):
    line = (
        "train odd.csv --run words --recipe words.yaml --task task1 --set tasks.task2=null "
        "--set validation_share=0.1 --column text=Opinion --where split=a --where split=c"
    )
    status, out, log = command(*shlex.split(line))
    assert (status, out) == (2, "")
    assert "--overwrite" in log
    cli(line, "--overwrite")
    assert tasks_of(words) == ["task1"]


def test_the_predict_command(words, cli, monkeypatch):
    cli(
        "predict odd.csv --run words --out a.csv --labels-only --keep-columns --threshold 0.6 "
        "--column text=Opinion --where split=a"
    )
    rows = rows_of("a.csv")
    assert (len(rows), {row["split"] for row in rows}) == (50, {"a"})
    assert not any("score" in header for header in rows[0])
    for suffix in ("jsonl", "tsv", "parquet", "xlsx"):
        cli(f"predict data/posts.tsv --run words --out b.{suffix}")
        assert evaluate(f"b.{suffix}", "data/posts.tsv") == evaluate("b.jsonl", "data/posts.tsv")
    assert {"id", "language", "task1", "task1_scores"} <= {*json_lines(Path("b.jsonl"))[0]}

    plain = cli("predict --run words --text", TEXTS[0], "--text", TEXTS[1])
    assert "ideological-inequality" in plain
    assert "non-sexist" in plain
    assert "alpha" in cli("predict --run words --explain --threshold 0.5 --text", TEXTS[0])

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(TEXTS).encode())))
    lines = cli("predict - --run words").splitlines()
    assert [json.loads(line)["task1"] for line in lines] == ["sexist", "non-sexist"]


def test_the_report_command(words, cli):
    cli("report --run words --gold odd.csv --out a.html --column text=Opinion --where split=a")
    assert "<html" in Path("a.html").read_text(encoding="utf-8")


def test_the_distil_command(words, cli):
    Path("test.txt").write_text(TEXTS[0])
    line = (
        "distil --run words --out student odd.csv odd.csv --without test.txt --recipe student "
        "--set members.student.backbone=tf-idf --column text=Opinion --where split=c"
    )
    assert cli(line) == "student\n"
    cli(line, "--set", "validation_share=0.2", "--overwrite")
    assert tasks_of("student") == ["task1", "task2"]


def test_the_export_command(words, cli):
    assert "same_labels" in cli("export --run words --out exported data/posts.tsv")
    assert load("exported").predict(TEXTS) == load(words).predict(TEXTS)


def test_the_recipes_command(cli):
    names = (
        "best best-gpu cpu demo edos exist2025 finegrained finegrained-transformer paper student"
    )
    assert {*names.split()} <= {line.split()[0] for line in cli("recipes").splitlines()}
    for name in names.split():
        assert "tasks" in yaml.safe_load(cli("recipes", name))


@pytest.mark.parametrize("name", "train predict evaluate report distil export recipes".split())
def test_help(name, cli):
    assert name in cli("--help")
    assert "Usage" in cli(name, "--help")


def make(line):
    """What make would run. A stand-in interpreter answers that there is no GPU."""
    python = Path(".venv/bin/python")
    python.parent.mkdir(parents=True, exist_ok=True)
    python.write_text("#!/bin/sh\necho 0\n")
    python.chmod(0o755)
    for name in ("Makefile", "pyproject.toml", "requirements.lock"):
        shutil.copy(HERE.parents[1] / name, name)
    done = run_process("make", "-n", *shlex.split(line), env={"PATH": os.environ["PATH"]})
    return " ".join(done.stdout.replace("\\\n", " ").replace("'", "").split())


TRAINING = 'TRAIN=a.tsv LABELS=golds RECIPE=best RUN=r SET="a=1 b=2" OVERWRITE=1'
TRAINING_FLAGS = (
    "train a.tsv, --gold golds, --recipe best, --run r, --set a=1 --set b=2, --overwrite"
)


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        (f"train {TRAINING}", TRAINING_FLAGS),
        *((f"train-task{n} {TRAINING}", f"{TRAINING_FLAGS}, --task task{n}") for n in "123"),
        (
            f"train-finegrained {TRAINING} UNLABELLED=u NEGATIVES=n VALIDATION=v",
            f"{TRAINING_FLAGS}, --task finegrained, --unlabelled u, --negatives n, --validation v",
        ),
        ("train", "--recipe demo, --run runs/demo"),
        ("train TRAIN=a.tsv", "--recipe cpu, --run runs/cpu"),
        ("train-finegrained", "--recipe finegrained, --run runs/finegrained"),
        (
            "predict TEST=t.tsv RUN=r TEAM=us OUT=o THRESHOLD=0.7 NUMBER=2 EDITION=2024",
            "predict t.tsv, --run r, --team us, --out o, --threshold 0.7, --run-number 2, "
            "--edition 2024",
        ),
        ("predict", "--run runs/last, --team team, --out submissions"),
        (
            "evaluate GOLD=g.tsv TEAM=us OUT=o NUMBER=2",
            "evaluate o/exist2024_us, --gold g.tsv, --run-number 2",
        ),
        ("evaluate TEST=t.tsv", "evaluate submissions/exist2021_team, --gold t.tsv"),
        (
            "report RUN=r GOLD=g.json LABELS=golds OUT=o",
            "report --run r, --gold g.json, --gold golds, --out o/report.html",
        ),
        ("demo", "--task task1, --task task2, --recipe demo, predict --run, evaluate submissions"),
    ],
)
def test_make(line, parts):
    for folder in ("runs", "o/exist2024_us", "submissions/exist2021_team"):
        Path(folder).mkdir(parents=True)
    Path("runs/.last").write_text("runs/last\n")
    commands = make(line)
    assert [part for part in parts.split(", ") if part not in commands] == []
