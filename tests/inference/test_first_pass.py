"""The cheap model that settles clear negatives."""

import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble import ExistError, load
from exist_ensemble.models.hashed import BITS, HashedModel, ngrams
from tests import counting
from tests.conftest import json_lines
from tests.tiny import FILLERS, keyword_rows, write_rows

ROWS = keyword_rows(1000, seed=5)
TEXTS, LANGUAGES = [row[4] for row in ROWS], [row[3] for row in ROWS]
MODEL = HashedModel(np.random.default_rng(0).normal(size=2**BITS), 1)


@pytest.fixture
def fitted(counted, command, tmp_path):
    posts = write_rows(tmp_path / "posts.tsv", keyword_rows(600, seed=4))
    status, out, log = command("first-pass", posts, "--run", run := counted(), "--recall", 0.95)
    assert (status, "still_flagged" in out) == (0, True), log
    counting.calls.clear()
    return run


@given(st.lists(st.text("abñ😀 ", max_size=12), min_size=1, max_size=5))
def test_a_texts_ngrams_are_its_own_whatever_its_neighbours(texts):
    alone = [MODEL.logits([text])[0] for text in texts]
    assert MODEL.logits(texts) == pytest.approx(alone)
    padded = f" {texts[0]} "
    for size, (_, buckets) in enumerate(ngrams(texts[:1]), start=3):
        grams = Counter(padded[at : at + size] for at in range(len(padded) - size + 1))
        assert sorted(Counter(buckets).values()) == sorted(grams.values())


def test_the_buckets_are_those_that_saved_models_have():
    expected = 0
    for letter in " añ":
        expected = (expected + ord(letter)) * 0x9E3779B97F4A7C15 % 2**64
    assert next(ngrams(["AÑO"]))[1][0] == expected >> 45


def test_members_see_only_the_rest_and_the_recall_holds_on_new_posts(fitted):
    quick = load(fitted, first_pass=True).predict(TEXTS, languages=LANGUAGES)
    read = {*counting.texts_read()}
    whole = load(fitted).predict(TEXTS, languages=LANGUAGES)
    flags = [a == b for a, b in zip(quick, whole, strict=True) if b.labels["task1"] == "sexist"]
    assert 0.92 < np.mean(flags) < 0.98
    assert len(read) < 0.52 * len(TEXTS)
    for answer in (answer for answer, text in zip(quick, TEXTS, strict=True) if text not in read):
        assert answer.labels == {"task1": "non-sexist", "task2": "non-sexist"}
        assert [sum(scores.values()) for scores in answer.scores.values()] == pytest.approx([1, 1])
        assert answer.scores["task1"]["sexist"] < 0.5


def test_one_files_plain_flags_do_not_hide_the_loss_of_anothers(counted, command, tmp_path):
    def faint(seed):
        rows = keyword_rows(100, ["en"], seed)
        return [[*row[:4], " ".join([*FILLERS["en"] * 3, row[4]]), *row[5:]] for row in rows]

    plain = write_rows(tmp_path / "plain.tsv", keyword_rows(1200, ["en"]))
    other, run = write_rows(tmp_path / "faint.tsv", faint(1)), counted()
    assert command("first-pass", plain, other, "--run", run, "--recall", 0.9)[0] == 0
    texts = [row[4] for row in faint(2) if row[5] == "sexist"]
    quick = load(run, first_pass=True).predict(texts, languages="en")
    assert np.mean([answer.labels["task1"] == "sexist" for answer in quick]) > 0.8


def test_long_posts_and_those_above_a_low_threshold_go_to_the_members(fitted):
    model = pickle.loads(pickle.dumps(load(fitted, first_pass=True)))
    model.predict([TEXTS[0], long := " ".join([TEXTS[0]] * 12)])
    assert (long in counting.texts_read(), TEXTS[0] in counting.texts_read()) == (True, False)
    model.predict(TEXTS[0], threshold=1e-9)
    assert counting.texts_read()[-1] == TEXTS[0]


def test_a_file_gets_the_same_answers(fitted, command, tmp_path):
    file, out = write_rows(tmp_path / "new.tsv", ROWS), tmp_path / "answers.jsonl"
    assert command("predict", file, "--run", fitted, "--out", out, "--first-pass")[0] == 0
    expected = load(fitted, first_pass=True).predict(TEXTS, languages=LANGUAGES)
    scores = [row["task1_scores"]["sexist"] for row in json_lines(out)]
    assert scores == pytest.approx([each.scores["task1"]["sexist"] for each in expected], abs=1e-7)


def test_another_recall_asks_the_members_nothing(fitted, command, tmp_path):
    assert command("first-pass", tmp_path / "posts.tsv", "--run", fitted, "--recall", 0.9)[0] == 0
    assert counting.texts_read() == []


def test_it_outlasts_a_training_only_if_that_changes_nothing(fitted, counted):
    load(counted(), first_pass=True)
    with pytest.raises(ExistError, match="trained since its first pass"):
        load(counted({"members.keywords.seeds": [1, 2]}), first_pass=True)


def test_a_missing_or_damaged_one_is_named(fitted, counted, tmp_path):
    (fitted / "first-pass.safetensors").write_bytes(b"")
    with pytest.raises(ExistError, match="missing or damaged"):
        load(fitted, first_pass=True)
    assert load(fitted).predict("alpha")
    with pytest.raises(ExistError, match="has no first pass"):
        load(counted(run=tmp_path / "other"), first_pass=True)


def test_a_language_with_too_few_flags_is_never_settled(counted, command, tmp_path):
    posts = write_rows(tmp_path / "posts.tsv", keyword_rows(400, ["en"]))
    status, _, log = command("first-pass", posts, "--run", run := counted(), "--recall", 0.999)
    assert (status, "needs 999 posts" in log) == (2, True)
    assert "there are 0 in 'es'" in command("first-pass", posts, "--run", run)[2]
    counting.calls.clear()
    load(run, first_pass=True).predict(TEXTS[:2], languages=["en", "es"])
    assert counting.texts_read() == [TEXTS[1]]


def test_a_task_beside_the_first_rules_it_out(counted, command, train_file):
    run = counted({"tasks": {"task2": {"labels": sorted({row[6] for row in ROWS})}}})
    status, _, log = command("first-pass", train_file, "--run", run)
    assert (status, "a first task with two labels" in log) == (2, True)
