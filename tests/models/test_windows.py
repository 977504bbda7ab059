"""Texts that are longer than an encoder reads at once."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from exist_ensemble import load, train
from exist_ensemble.models.transformer.tokens import tokeniser_of
from exist_ensemble.training.export import export
from tests.conftest import ONE_MEMBER
from tests.tiny import FILLERS, HEADER, keyword_rows, write_rows

WORDS = FILLERS["en"]
LONG = ONE_MEMBER | {"max_length": 8, "windows": 4, "holdout": "common"}


@pytest.fixture(scope="module")
def rows():
    """No keyword is in the first two windows."""
    rows = (dict(zip(HEADER, row, strict=True)) for row in keyword_rows(200, ["en"]))
    return [row | {"text": " ".join([*WORDS[:12], row["text"]])} for row in rows]


@pytest.fixture(scope="module")
def file(rows, tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("long") / "long.tsv", [r.values() for r in rows])


@pytest.fixture(scope="module")
def long_run(file, recipe):
    return train(file, recipe=recipe, run=file.parent / "run", overrides=LONG)


@pytest.mark.parametrize(
    ("words", "sizes", "is_cut"),
    [(0, [0], False), (6, [6], False), (7, [6, 1], False), (12, [6, 6], False), (13, [6, 6], True)],
)
def test_each_window_is_a_whole_input(backbone, words, sizes, is_cut):
    tokenizer, left = AutoTokenizer.from_pretrained(backbone, model_max_length=8), iter(WORDS)
    windows = [tokenizer(" ".join(next(left) for _ in range(n))).input_ids for n in sizes]
    expected = [token for window in windows for token in window]
    assert tokeniser_of(tokenizer, 2).encode([" ".join(WORDS[:words])]) == [(expected, is_cut)]


def test_the_end_of_a_text_is_learned_and_answered_as_in_training(long_run, rows):
    answers = load(long_run).predict([row["text"] for row in rows], languages="en")
    right = [a.labels["task1"] == row["task1"] for a, row in zip(answers, rows, strict=True)]
    assert np.mean(right) > 0.9
    held = load_file(long_run / "task1/en/seed-1/validation.safetensors")
    scores = [[*answers[row].scores["task1"].values()] for row in held["rows"]]
    assert scores == pytest.approx(held["probabilities"], abs=0.03)


def test_the_answer_is_the_weighted_mean_of_the_windows_logits(long_run):
    folder, parts = long_run / "task1/en/seed-1", [" ".join(WORDS[:6]), "alpha"]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    first, last = (model(**tokenizer(part, return_tensors="pt")).logits[0] for part in parts)
    expected = ((8 * first + 3 * last) / 11).softmax(0).tolist()
    [answer] = load(long_run).predict(" ".join(parts), languages="en")
    assert [*answer.scores["task1"].values()] == pytest.approx(expected, abs=0.02)


def test_an_export_reads_the_same_windows(long_run, file, tmp_path):
    assert export(long_run, tmp_path / "int8", file)["task1"]["mean_score_gap"] < 0.03


def test_the_fine_grained_task_reads_windows_too(rows, backbone, tmp_path):
    marked = [{"post": row["text"], "labels": row["task1"]} for row in rows]
    own = {"labels": ["sexist", "non-sexist"], "hierarchy": None}
    settings = {"backbones.en": backbone, "tasks.finegrained": own, "adaptation": None}
    settings |= {"max_length": 8, "windows": 4, "trained_layers": 1}
    settings |= {"training.learning_rate": 0.01, "training.num_train_epochs": 8}
    run = train(marked, recipe="finegrained-transformer", run=tmp_path, overrides=settings)
    answers = load(run).predict([row["text"] for row in rows], languages="en")
    right = [a.labels["finegrained"] == [r["task1"]] for a, r in zip(answers, rows, strict=True)]
    assert np.mean(right) > 0.9
