import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

from exist_ensemble import ExistError, load, train
from tests.tiny import keyword_rows, write_rows

TEXTS = ["alpha nice", "zero town zero", "alphaaa", "☀"]


def trained(file, recipe, run, **overrides):
    members = {"words": {"backbone": "tf-idf", "languages": "en"}}
    overrides = {"backbones": {}, "members": members, "tasks.task1.seeds": [1], **overrides}
    return train(file, recipe=recipe, run=run, overrides=overrides)


@pytest.mark.parametrize("task", ["task1", "task2"])
def test_a_saved_member_answers_as_scikit_learn_does(english_file, recipe, tmp_path, task):
    run = trained(
        english_file, recipe, tmp_path, **{"tasks.task2": {} if task == "task2" else None}
    )
    held_out = load_file(next(run.glob("*/words/seed-1/validation.safetensors")))["rows"]
    rows = [row for n, row in enumerate(keyword_rows(200, ["en"])) if n not in held_out]
    views = (
        TfidfVectorizer(analyzer=name, ngram_range=sizes, min_df=2, sublinear_tf=True)
        for name, sizes in (("word", (1, 2)), ("char_wb", (2, 5)))
    )
    plain = make_pipeline(make_union(*views), LogisticRegression(C=4, max_iter=1000))
    plain.fit([row[4] for row in rows], [row[5 if task == "task1" else 6] for row in rows])
    predictions = load(run).predict(TEXTS)
    scores = [[p.scores[task][label] for label in plain.classes_] for p in predictions]
    np.testing.assert_allclose(scores, plain.predict_proba(TEXTS), atol=1e-3)


def test_a_long_text_is_read_whole_and_a_damaged_member_named(english_file, recipe, tmp_path):
    run = trained(english_file, recipe, tmp_path)
    [prediction] = load(run).predict(["zero " * 2000 + "alpha " * 20])
    assert (prediction.labels["task1"], prediction.notes) == ("sexist", ())
    next(run.rglob("ngrams.json")).write_text("{")
    with pytest.raises(ExistError, match="words/seed-1 is damaged"):
        load(run).predict(TEXTS)


def test_texts_with_no_word_in_common_are_refused(recipe, tmp_path):
    rows = [[*row[:4], f"w{row[1]}", *row[5:]] for row in keyword_rows(50, ["en"])]
    with pytest.raises(ExistError, match=r"too little to learn from.*members\.words=null"):
        trained(write_rows(tmp_path / "train.tsv", rows), recipe, tmp_path / "run")
