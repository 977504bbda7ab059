"""Each page's commands, run in order on made-up files, with TF-IDF for every backbone."""

import shlex
import shutil
from importlib import import_module

import pytest
import typer
import yaml

from exist_ensemble.cli.app import app
from exist_ensemble.recipe import load_recipe, loading
from tests.asking.conftest import completion, new_server, server  # noqa: F401
from tests.shares.conftest import fill
from tests.test_docs import PAGES, ROOT, blocks, commands
from tests.tiny import annotated_media, annotated_tweets, keyword_rows, write_json, write_rows

SERVER = "http://127.0.0.1:8080/v1"
ELSEWHERE = ("serve", "hf://", "ray")  # these are only parsed here, and have tests of their own


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    for name, seed in (("train.tsv", 0), ("test.tsv", 1), ("posts.csv", 2)):
        write_rows(tmp_path / name, keyword_rows(60, seed=seed))
    write_json(tmp_path / "training.json", annotated_media(30, "memes"))
    write_json(tmp_path / "test.json", annotated_media(5, "memes", seed=1, first_id=500))
    write_json(tmp_path / "tweets.json", annotated_tweets(20, seed=2))
    return tmp_path


@pytest.fixture
def stand_ins(folder, backbone, monkeypatch):
    """The bundled recipes keep their names, members and votes."""
    for name in ("cpu", "best", "memes", "student"):
        values = loading.recipe_values(name, {})
        small = str(backbone) if name == "student" else "tf-idf"
        values["backbones"] = dict.fromkeys(values.get("backbones", ()), small)
        for key, member in values.get("members", {}).items():
            values["members"][key] = {"backbone": small, "languages": member["languages"]}
        values |= {"trained_layers": 1, "max_length": None}
        values["training"] = {"learning_rate": 0.01, "num_train_epochs": 5}
        (path := folder / f"bundled-{name}.yaml").write_text(yaml.safe_dump(values))
        monkeypatch.setitem(loading.BUNDLED, name, path)


def label_as_two_coders(folder):
    rows = (ROOT / "examples/forum-labels.csv").read_text().splitlines()
    labels = dict(row.split(",") for row in rows)
    fill(folder / "sample.xlsx", lambda id_: {"sexist": labels[id_]})
    shutil.copy(folder / "sample.xlsx", "ana.xlsx")
    fill(shutil.copy(folder / "sample.xlsx", "ben.xlsx"), lambda _: {"sexist": "yes"}, rows=9)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page, "exist-ensemble")], ids=lambda page: page.name
)
def test_a_pages_commands_run(page, command, folder, stand_ins, server):  # noqa: F811
    server.reply = lambda text, _: completion("YES" if "zero" not in text else "NO")
    for words in commands(page, "exist-ensemble"):
        if any(word.startswith(ELSEWHERE) for word in words):
            assert command(words[0], "--help")[0] == 0
            known = typer.main.get_command(app).commands[words[0]].params
            assert {w for w in words if w.startswith("--")} <= {o for p in known for o in p.opts}
            continue
        words = [{SERVER: server.url, "posts.xlsx": "posts.csv"}.get(word, word) for word in words]
        status, _, said = command(*words)
        assert status == 0, f"{shlex.join(words)}\n{said}"
        if words[0] == "sample":
            label_as_two_coders(folder)


def test_every_benchmark_is_shown_with_arguments_that_it_takes():
    shown = [words for page in PAGES for words in commands(page, "python -m")]
    for name, *words in shown:
        benchmark = typer.Typer()
        benchmark.command()(import_module(name).main)
        typer.main.get_command(benchmark).make_context("", words)
    programs = (p for p in ROOT.glob("benchmarks/**/*.py") if "typer.run(main)" in p.read_text())
    names = {".".join(path.relative_to(ROOT).with_suffix("").parts) for path in programs}
    assert names == {name for name, *_ in shown}


def test_the_recipes_that_it_shows_are_valid(saved):
    shown = [block for page in PAGES for block in blocks(page, "yaml")]
    tasks = [[*load_recipe(saved(block, "recipe.yaml")).tasks] for block in shown]
    assert tasks == [["task1", "task2"], ["abusive", "kind", "detail", "targets"]]
