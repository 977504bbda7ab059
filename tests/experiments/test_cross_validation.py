import statistics

import pytest
import yaml
from sklearn.metrics import f1_score

import exist_ensemble
from exist_ensemble.data.text.normalise import wording
from exist_ensemble.experiments import cross_validation
from tests import counting
from tests.conftest import json_lines
from tests.experiments.conftest import interrupt_at, noisy_rows
from tests.tiny import HEADER, account_rows, annotated_tweets, write_json, write_rows


@pytest.fixture
def scored(monkeypatch):
    """Each fold's posts."""
    folds, answer = [], cross_validation.answer_every
    monkeypatch.setattr(
        cross_validation,
        "answer_every",
        lambda run, posts: folds.append(posts) or answer(run, posts),
    )
    return folds


def test_the_figures_are_those_of_the_saved_answers(
    as_json, counting_recipe, noisy_file, scored, tmp_path
):
    out = tmp_path / "new" / "answers.jsonl"
    scores = as_json("cross-validate", noisy_file, "--recipe", counting_recipe, "--out", out)
    gold = {row[1]: row[HEADER.index("task2")] for row in noisy_rows(150)}
    said = {row["id"]: row["task2"] for row in json_lines(out)}
    assert list(said) == list(gold) == sorted(post.id for fold in scored for post in fold)
    each = [
        f1_score([gold[p.id] for p in fold], [said[p.id] for p in fold], average="macro")
        for fold in scored
    ]
    found = scores["task2"]["macro_f1"]
    assert found["folds"] == pytest.approx(each)
    assert found["mean"] == pytest.approx(statistics.mean(each))
    assert found["sd"] == pytest.approx(statistics.stdev(each))
    assert (
        0.6 < found["pooled"] == exist_ensemble.evaluate(out, noisy_file)["task2"]["macro_f1"] < 1
    )


@pytest.mark.parametrize("setting", ["holdout=own", "holdout=2", "augmentation.copies=1", "extra"])
def test_nothing_is_fitted_to_a_scored_text_or_its_copies(
    as_json, counting_recipe, scored, tmp_path, setting
):
    rows = noisy_rows(60)
    copies = [
        [row[0], f"9{row[1]}", *row[2:4], f"{row[4].upper()}!", *row[5:]] for row in rows[:40]
    ]
    file = write_rows(tmp_path / "copies.tsv", rows + copies)
    settings = ["--set", setting]
    if setting == "extra":
        more = write_rows(tmp_path / "more.tsv", copies + noisy_rows(20, seed=2))
        held = write_rows(tmp_path / "held.tsv", rows[50:70] + noisy_rows(20, seed=3))
        settings = ["--set", f"extra.files={more}", "--set", f"extra.validation={held}"]
    as_json("cross-validate", file, "--recipe", counting_recipe, "--folds", 3, *settings)
    fits, [data, *_] = counting.calls["fit"], counting.calls["prepare"]
    for number, posts in enumerate(scored):
        for split in fits[number * len(fits) // 3 : (number + 1) * len(fits) // 3]:
            seen = {wording(data.texts[r]) for r in (*split.training, *split.held_out)}
            assert len(seen) > 70
            assert seen.isdisjoint(wording(post.text) for post in posts)


def test_a_translation_follows_its_post_out_of_the_fold(as_json, counting_recipe, scored, tmp_path):
    rows = noisy_rows(60)
    file = write_rows(tmp_path / "posts.tsv", rows)
    copies = [[row[1], row[3], f"translated {row[1]}"] for row in rows]
    translations = write_rows(tmp_path / "translated.tsv", copies, ["id", "language", "text"])
    settings = "--set", f"extra.translations={translations}", "--set", "refit=true"
    as_json("cross-validate", file, "--recipe", counting_recipe, "--folds", 2, *settings)
    texts, fits = counting.calls["prepare"][0].texts, counting.calls["fit"]
    for posts, first, refit in zip(scored, fits[::2], fits[1::2], strict=True):
        others = {row[1] for row in rows} - {post.id for post in posts}
        for split, ids in ((refit, others), (first, others - {rows[n][1] for n in first.held_out})):
            assert {texts[n] for n in split.training if n >= len(rows)} == {
                f"translated {id_}" for id_ in ids
            }


def test_it_resumes_after_a_kill(command, counting_recipe, noisy_file):
    arguments = "cross-validate", noisy_file, "--recipe", counting_recipe
    unbroken, fits = command(*arguments)[1], counting.calls["fit"]
    fits.clear()
    counting.hooks["fit"] = interrupt_at(3, fits)
    assert command(*arguments)[0] == 130
    counting.hooks.clear()
    assert command(*arguments)[1] == unbroken
    assert len(fits) == 5
    assert "task1, 5 folds" in unbroken


def test_folds_share_the_frozen_layers(command, encoder_recipe, english_file):
    status, out, err = command(
        "cross-validate", english_file, "--recipe", encoder_recipe, "--folds", 2
    )
    assert (status, err.count("Computing the frozen layers")) == (0, 1)
    assert "macro_f1" in out


def test_a_later_edition_has_icm_and_a_child_brings_its_parent(as_json, saved, tmp_path):
    values = {"members": {"words": {"backbone": "tf-idf", "languages": ["en", "es"]}}}
    recipe = saved(yaml.safe_dump(values | {"tasks": {"task1": {}, "task2": {}}}), "words.yaml")
    file, out = write_json(tmp_path / "tweets.json", annotated_tweets(50)), tmp_path / "out.jsonl"
    arguments = "--recipe", recipe, "--task", "task3", "--folds", 2, "--out", out
    scores = as_json("cross-validate", file, *arguments)
    assert list(scores) == ["task1", "task3"]
    for task, own in exist_ensemble.evaluate(out, file).items():
        assert {"icm", "icm_soft"} < own.keys()
        assert {name: each["pooled"] for name, each in scores[task].items()} == pytest.approx(own)


def test_the_multi_label_task_is_cross_validated_and_tuned(as_json, backbone, tmp_path):
    file = write_rows(tmp_path / "accounts.tsv", account_rows(60), ["text", "labels"])
    values = {"backbones": {"en": str(backbone)}, "training": {"num_train_epochs": 1}}
    off = dict.fromkeys(["topic_p", "cl_pred", "s_det", "hierarchy"])
    values["tasks"] = {"finegrained": {"labels": "data", "gate": True, **off}}
    (recipe := tmp_path / "labels.yaml").write_text(yaml.safe_dump(values))
    scores = as_json("cross-validate", file, "--recipe", recipe, "--folds", 2)
    assert len(scores["finegrained"]["instance_f1"]["folds"]) == 2
    search = "--search", "training.learning_rate=0.01", "--out", tmp_path / "best.yaml"
    best = as_json("tune", file, "--recipe", recipe, *search)["best"]
    assert [best["score"]] == pytest.approx([*best["curve"].values()])


def test_the_answers_replace_no_input(refusal, counting_recipe, noisy_file, tmp_path):
    more = write_rows(tmp_path / "more.tsv", noisy_rows(20, seed=2))
    arguments = noisy_file, "--recipe", counting_recipe, "--set", f"extra.files={more}"
    for out in (noisy_file, more):
        assert "would be lost" in refusal("cross-validate", *arguments, "--out", out)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (60, ["--folds", 1], "--folds should be from 2 to 20, found 1"),
        (60, ["--out", "answers.txt"], "--out should be a file that ends in"),
        (60, ["--task", "task9"], "no task 'task9'"),
        (9, ["--folds", 20, "--set", "tasks.task2=null"], "fewer distinct texts than the 20 folds"),
        (10, ["--folds", 2], "without fold 1: the task2 class"),
    ],
)
def test_refusals_come_before_any_training(
    refusal, counting_recipe, tmp_path, rows, options, message
):
    file = write_rows(tmp_path / "few.tsv", noisy_rows(rows))
    assert message in refusal("cross-validate", file, "--recipe", counting_recipe, *options)
    assert not counting.calls["fit"]
