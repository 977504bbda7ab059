"""Ensembles of different members, with a shared holdout and a fitted vote."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from transformers import pipeline

from exist_ensemble import ExistError, evaluate, load, train
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.recipe import load_recipe
from exist_ensemble.run.manifest import read_manifest
from exist_ensemble.tasks import TASKS
from tests.conftest import contents

PATHS = [
    "task1+task2/both/seed-1",
    "task1+task2/both/seed-2",
    "task1/binary/seed-1",
    "task2/categories/seed-1",
]
PLAIN_MEAN = {"vote": {"method": "mean"}}


@pytest.fixture
def copy(mixed_run, tmp_path):
    return shutil.copytree(mixed_run, tmp_path / "copy")


def group_of(run):
    return read_manifest(run).groups["ensemble"]


def test_it_learns_both_tasks_and_knows_it(mixed_run, test_file, tmp_path, command):
    assert command("predict", test_file, "--run", mixed_run, "--out", tmp_path / "p.csv")[0] == 0
    for scores in (evaluate(tmp_path / "p.csv", test_file), group_of(mixed_run).validation):
        assert scores["task1"]["accuracy"] > 0.95
        assert scores["task2"]["macro_f1"] > 0.9
    assert group_of(mixed_run).validation["task1"]["rows"] == 80
    members = read_manifest(mixed_run).members
    assert [(m.path, m.validation.epoch) for m in members] == [(path, 5) for path in PATHS]


def test_each_language_weighs_the_members_that_cover_it(mixed_run):
    voters = {
        task: {language: list(weights) for language, weights in rule.weights.items()}
        for task, rule in group_of(mixed_run).rules.items()
    }
    assert voters == {
        "task1": {"en": PATHS[:3], "es": PATHS[:2]},
        "task2": {"en": PATHS[:2], "es": [*PATHS[:2], PATHS[3]]},
    }


def test_scores_are_the_saved_rule_over_what_pipeline_says(mixed_run):
    text, rule = "nice alpha town zero", group_of(mixed_run).rules["task1"]
    harmless = 0
    for path, weight in rule.weights["en"].items():
        said = pipeline("text-classification", str(mixed_run / path), device="cpu")(
            text, top_k=None
        )
        harmless += weight * next(s["score"] for s in said if s["label"] == "non-sexist")
    logit = np.log((1 - harmless) / harmless) / rule.temperature + rule.biases[1] - rule.biases[0]
    [prediction] = load(mixed_run).predict([text], languages="en")
    assert prediction.scores["task1"]["sexist"] == pytest.approx(1 / (1 + np.exp(-logit)), abs=0.03)


def test_held_out_probabilities_are_the_members_own_for_those_rows(mixed_run, train_file):
    """The category member has them for non-sexist rows too, which the cascade may send it."""
    posts, folder = posts_of(read_input(train_file)), mixed_run / PATHS[3]
    saved = load_file(folder / "validation.safetensors")
    assert [posts[row].language for row in saved["rows"]] == ["es"] * 40
    member = pipeline("text-classification", str(folder), device="cpu", top_k=None)
    said = [{s["label"]: s["score"] for s in member(posts[row].text)[0]} for row in saved["rows"]]
    expected = [[scores[label] for label in TASKS["task2"].classes] for scores in said]
    np.testing.assert_allclose(saved["probabilities"], expected, atol=0.05)


@pytest.mark.parametrize("order", [("task1", "task2"), ("task2", "task1")])
def test_task_by_task_equals_both_at_once(mixed_run, train_file, mixed_recipe, tmp_path, order):
    train(train_file, recipe=mixed_recipe, run=tmp_path, tasks=order[0])
    if order[0] == "task1":
        assert list(load(tmp_path).predict(["alpha"])[0].labels) == ["task1"]
    else:
        with pytest.raises(ExistError, match="make train-task1"):
            load(tmp_path)
    train(train_file, recipe=mixed_recipe, run=tmp_path, tasks=order[1])
    assert contents(tmp_path) == contents(mixed_run)
    assert read_manifest(tmp_path) == read_manifest(mixed_run)


def test_another_vote_needs_overwrite_but_no_training(copy, train_file, mixed_recipe):
    members, before = contents(copy), load(copy).predict(["alpha nice"])
    written = [path.stat().st_mtime_ns for path in copy.glob("task*/*/*")]
    with pytest.raises(ExistError, match=r"'vote.method'.*keep its members"):
        train(train_file, recipe=mixed_recipe, run=copy, overrides=PLAIN_MEAN)
    train(
        train_file,
        recipe=mixed_recipe,
        run=copy,
        tasks="task1",
        overrides=PLAIN_MEAN,
        overwrite=True,
    )
    assert group_of(copy).recipe.vote.method == "mean"
    assert [rule.weights for rule in group_of(copy).rules.values()] == [{}, {}]
    assert load(copy).predict(["alpha nice"]) != before
    assert contents(copy) == members
    assert [path.stat().st_mtime_ns for path in copy.glob("task*/*/*")] == written


def test_a_lost_shared_member_is_trained_again_for_both_tasks(
    mixed_run, copy, train_file, mixed_recipe
):
    (copy / PATHS[0] / "validation.safetensors").unlink()
    train(train_file, recipe=mixed_recipe, run=copy, tasks="task1")
    assert read_manifest(copy) == read_manifest(mixed_run)


def test_overwrite_removes_members_of_every_kind(copy, english_file, recipe):
    overrides = {"tasks.task1.seeds": [1], "training.max_steps": 1}
    train(english_file, recipe=recipe, run=copy, tasks="task1", overrides=overrides, overwrite=True)
    assert list(contents(copy, "**/model.safetensors")) == ["task1/en/seed-1/model.safetensors"]


def test_folds_score_every_row_once(english_file, recipe, tmp_path):
    overrides = {"holdout": 3, "tasks.task1.seeds": [1], "vote.method": "weighted"}
    run = train(english_file, recipe=recipe, run=tmp_path, tasks="task1", overrides=overrides)
    held = [load_file(run / f"task1/en/seed-1-fold-{k}/validation.safetensors") for k in (1, 2, 3)]
    assert sorted(np.concatenate([each["rows"] for each in held])) == list(range(200))
    assert group_of(run).validation["task1"]["rows"] == 200
    assert group_of(run).validation["task1"]["accuracy"] > 0.9
    assert load(run).predict(["alpha nice alpha"])[0].labels == {"task1": "sexist"}


@pytest.mark.parametrize("name", ["best", "large", "best-gpu"])
def test_the_best_recipes_on_stand_ins(name, backbone, train_file, test_file, tmp_path, command):
    encoders = [n for n, m in load_recipe(name).members.items() if m.backbone != "tf-idf"]
    overrides = {f"members.{encoder}.backbone": backbone for encoder in encoders}
    overrides |= {f"members.{encoder}.layers": None for encoder in encoders}
    overrides |= {"training.max_steps": 2}
    overrides |= {"holdout": 2} if name == "best-gpu" else {"vote.method": "weighted"}
    run = train(train_file, recipe=name, run=tmp_path / "run", overrides=overrides)
    command("predict", test_file, "--run", run, "--team", "us", "--out", tmp_path)
    scores = evaluate(tmp_path / "exist2021_us.zip", test_file)
    assert scores["task1"]["accuracy"] > 0.9  # which the TF-IDF members carry
    assert scores["task2"]["macro_f1"] > 0.8


def test_a_missing_backbone_is_named_with_its_key(train_file, mixed_recipe, tmp_path):
    overrides = {"members.binary.backbone": "/no/model"}
    with pytest.raises(ExistError, match=r"--set members\.binary\.backbone="):
        train(train_file, recipe=mixed_recipe, run=tmp_path, overrides=overrides)


@pytest.mark.parametrize("trained", ["run", "mixed_run"])
def test_a_threshold_decides_task1_and_the_cascade(trained, request, test_file, tmp_path, command):
    run, out = request.getfixturevalue(trained), tmp_path / "p.jsonl"
    texts = [post.text for post in posts_of(read_input(test_file))]
    scores = [p.scores["task1"]["sexist"] for p in load(run).predict(texts)]
    threshold = float(np.quantile(scores, 0.8))
    command("predict", test_file, "--run", run, "--out", out, "--threshold", threshold)
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert 30 < sum(row["task1"] == "sexist" for row in rows) < 90  # of 150 that are sexist
    assert all((row["task1"] == "sexist") == (row["task2"] != "non-sexist") for row in rows)
    for prediction in load(run).predict(texts, threshold=0.9):
        sexist = prediction.scores["task1"]["sexist"] > 0.9
        assert (prediction.labels["task1"] == "sexist") == sexist


@pytest.mark.parametrize("threshold", [0, 1, 70, float("nan"), "0.5"])
def test_a_bad_threshold_is_refused(run, threshold):
    with pytest.raises(ExistError, match="above 0 and below 1"):
        load(run).predict(["alpha"], threshold=threshold)
