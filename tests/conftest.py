import gc
import json
import socket
import subprocess
import sys
from collections import defaultdict
from pkgutil import resolve_name

import pytest
import yaml
from hypothesis import settings

import exist_ensemble
from exist_ensemble import cli
from exist_ensemble.progress import log
from exist_ensemble.registry import KINDS
from tests import counting
from tests.tiny import annotated_tweets, keyword_rows, save_backbone, write_json, write_rows

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

COMMAND = [sys.executable, "-m", "exist_ensemble"]
ONE_MEMBER = {"backbones.es": None, "tasks.task2": None, "tasks.task1.seeds": [1]}
SLOW = [
    f"{files}.py"
    for files in """
        test_make test_cluster training/* finegrained/test_training released/test_interface
        test_small_install test_cli test_manual test_accelerators serve/test_page test_report
        test_lora test_with_ensemble experiments/* test_hub test_adaptation test_probe test_windows
        test_keyed test_descriptions test_llama test_deadlines test_command test_python
        test_threshold test_streaming test_first_pass test_job serve/test_files
        inference/test_losses
    """.split()
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The slowest files go first, so that the workers finish together."""

    def place(item):
        return next((n for n, files in enumerate(SLOW) if item.path.match(files)), len(SLOW))

    items.sort(key=place)
    for item in items:
        if place(item) < len(SLOW):
            item.add_marker("slow")


def pytest_collection_finish():
    """Every member's training collects garbage, which need not visit the libraries."""
    resolve_name("transformers:Trainer")
    gc.collect()
    gc.freeze()


def run_process(*command, **options):
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, timeout=600, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def contents(run, pattern="task*/*/*/*"):
    repeatable = (path for path in sorted(run.glob(pattern)) if path.name != "seconds.json")
    return {str(path.relative_to(run)): path.read_bytes() for path in repeatable}


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    """Any use of the network in the test's own process fails the test, even a swallowed one."""
    attempts = []

    def refuse(*args, **_):
        attempts.append(args)
        raise OSError("tests are offline")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert not attempts


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("cache"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ASSETS_CACHE", folder)
        patch.setenv("EXIST_WORKERS", "1")  # so that a test sees what its members do
        patch.setenv("XDG_STATE_HOME", f"{folder}-state")
        patch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", folder)
        yield


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def train_file(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("data") / "train.tsv", keyword_rows(200))


@pytest.fixture(scope="session")
def english_file(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("data") / "english.tsv", keyword_rows(200, ["en"]))


@pytest.fixture(scope="session")
def test_file(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("data") / "test.tsv", keyword_rows(150, seed=1))


@pytest.fixture(scope="session")
def recipe(tmp_path_factory, backbone):
    values = {
        "backbones": {"en": str(backbone), "es": str(backbone)},
        "tasks": {"task1": {"seeds": [1, 2, 3]}, "task2": {"training": {"num_train_epochs": 10}}},
        "trained_layers": 1,
        "training": {
            "num_train_epochs": 5,
            "learning_rate": 0.01,
            "per_device_train_batch_size": 16,
        },
    }
    path = tmp_path_factory.mktemp("recipe") / "tiny.yaml"
    path.write_text(yaml.safe_dump(values))
    return path


@pytest.fixture(scope="session")
def run(tmp_path_factory, train_file, recipe):
    """A finished run of eight members. Tests that change it work on a copy."""
    return exist_ensemble.train(train_file, recipe=recipe, run=tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="session")
def mixed_recipe(tmp_path_factory, backbone):
    """Members of every kind: for both tasks and languages, and for one of each."""
    roberta = save_backbone(tmp_path_factory.mktemp("roberta"), "roberta")
    values = {
        "members": {
            "both": {"backbone": str(backbone), "languages": ["en", "es"], "seeds": [1, 2]},
            "binary": {
                "backbone": str(roberta),
                "languages": "en",
                "tasks": "task1",
                "trained_layers": None,
                "training": {"learning_rate": 0.005},
            },
            "categories": {"backbone": str(backbone), "languages": "es", "tasks": "task2"},
        },
        "tasks": {"task1": {}, "task2": {}},
        "trained_layers": 1,
        "holdout": "common",
        "vote": {"method": "weighted", "calibrate": True, "tune_thresholds": True},
        "training": {
            "num_train_epochs": 5,
            "learning_rate": 0.01,
            "per_device_train_batch_size": 16,
            "metric_for_best_model": None,
        },
    }
    path = tmp_path_factory.mktemp("recipe") / "mixed.yaml"
    path.write_text(yaml.safe_dump(values, sort_keys=False))
    return path


@pytest.fixture(scope="session")
def mixed_run(tmp_path_factory, train_file, mixed_recipe):
    return exist_ensemble.train(train_file, recipe=mixed_recipe, run=tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="session")
def joint_recipe(tmp_path_factory, backbone):
    """One encoder and TF-IDF, each for every task, in both languages."""
    values = {
        "members": {
            "words": {"backbone": "tf-idf", "languages": ["en", "es"]},
            "encoder": {"backbone": str(backbone), "languages": ["en", "es"]},
        },
        "tasks": {"task1": {}, "task2": {}},
        "trained_layers": 2,
        "holdout": "common",
        "vote": {"method": "mean", "tune_thresholds": True},
        "training": {"num_train_epochs": 5, "learning_rate": 0.01, "metric_for_best_model": None},
    }
    path = tmp_path_factory.mktemp("recipe") / "joint.yaml"
    path.write_text(yaml.safe_dump(values, sort_keys=False))
    return path


@pytest.fixture(scope="session")
def tweets(tmp_path_factory):
    return write_json(tmp_path_factory.mktemp("data") / "EXIST2024.json", annotated_tweets(200))


@pytest.fixture(scope="session")
def later_run(tmp_path_factory, tweets, joint_recipe):
    """The three tasks of 2023 on, learned from vote shares."""
    run, soft = tmp_path_factory.mktemp("run"), {"soft_labels": True}
    return exist_ensemble.train(tweets, recipe=joint_recipe, run=run, overrides=soft)


@pytest.fixture
def counted(monkeypatch, train_file, tmp_path):
    """Train, or resume, a run of `tests.counting`'s kind."""
    monkeypatch.setitem(KINDS, "counting", "tests.counting:Counting")
    monkeypatch.setattr(counting, "calls", defaultdict(list))
    monkeypatch.setattr(counting, "hooks", {})
    values = {
        "members": {"keywords": {"backbone": "counting", "languages": ["en", "es"]}},
        "tasks": {"task1": {}, "task2": {}},
        "holdout": "common",
    }

    def call(overrides=None, file=train_file, **options):
        (folder := tmp_path / "counted").mkdir(exist_ok=True)
        (recipe := folder / "recipe.yaml").write_text(yaml.safe_dump(values))
        options = {"run": folder / "run", "recipe": recipe, "overrides": overrides} | options
        return exist_ensemble.train(file, **options)

    return call


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command line in this process, and give its exit status, stdout and stderr."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["exist-ensemble", *map(str, arguments)])
        monkeypatch.setattr(log, "handlers", [])
        monkeypatch.setattr(log, "propagate", True)
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def as_json(command):
    def call(*arguments):
        status, out, err = command(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return call


@pytest.fixture
def refusal(command):
    def call(*arguments):
        status, out, err = command(*arguments)
        assert (status, out) == (2, ""), err
        return err

    return call


@pytest.fixture
def saved(tmp_path):
    def save(content, name="posts.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
