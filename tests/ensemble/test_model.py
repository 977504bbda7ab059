import json
import shutil
from collections import Counter

import pytest
from transformers import pipeline

from exist_ensemble import ExistError, load
from exist_ensemble.ensemble import predictor
from exist_ensemble.ensemble.voters import Voters
from exist_ensemble.tasks import TASKS
from tests.tiny import keyword_rows


@pytest.fixture(scope="module")
def model(run):
    return load(run)


def test_predictions_equal_a_vote_over_pipelines(run, model):
    texts = [row[4] for row in keyword_rows(20, ["en"], seed=5)]
    voters = [pipeline("text-classification", str(path)) for path in run.glob("task1/en/*")]
    categories = pipeline("text-classification", str(run / "task2/en/seed-1"))
    for text, prediction in zip(texts, model.predict(texts, languages="en"), strict=True):
        answers = [voter(text, top_k=None) for voter in voters]
        [(task1, _)] = Counter(answer[0]["label"] for answer in answers).most_common(1)
        task2 = categories(text)[0]["label"] if task1 == "sexist" else task1
        assert prediction.labels == {"task1": task1, "task2": task2}
        mean = sum(a["score"] for answer in answers for a in answer if a["label"] == "sexist") / 3
        assert prediction.scores["task1"]["sexist"] == pytest.approx(mean, abs=0.02)
        assert tuple(prediction.scores["task2"]) == TASKS["task2"].labels
        assert sum(prediction.scores["task2"].values()) == pytest.approx(1)


def test_there_is_always_a_list_and_it_reads_well(model):
    assert model.predict([]) == []
    [prediction] = model.predict("alpha the weather was nice alpha")
    assert str(prediction).startswith("Prediction(language=en, task1=sexist (")


def test_a_given_language_beats_detection(model):
    texts = ["the weather was nice", "the weather was nice", "el tiempo era bueno"]
    predictions = model.predict(iter(texts), languages=["ES", None, ""])
    assert [prediction.language for prediction in predictions] == ["es", "en", "es"]


@pytest.mark.parametrize(
    ("texts", "languages", "message"),
    [
        (["a", None], None, r"texts\[1\] should be a string"),
        (["a"], "fr", "the language 'fr' has no members here; expected one of 'en', 'es'"),
        (["a"], ["en", "es"], "Expected 1 languages"),
    ],
)
def test_a_bad_call_is_named(model, texts, languages, message):
    with pytest.raises(ExistError, match=message):
        model.predict(texts, languages=languages)


def test_prediction_normalises_as_the_run_says(run, model, tmp_path):
    assert model.predict(["@a nice http://a.org"]) == model.predict(["@bcd nice https://b.org/c"])
    copy = shutil.copytree(run, tmp_path / "copy")
    manifest = json.loads((copy / "run.json").read_text())
    manifest["parts"]["ensemble"]["recipe"]["normalisation"]["mention"] = "alpha"
    (copy / "run.json").write_text(json.dumps(manifest))
    changed = load(copy).predict(["@a was nice @b"], languages="en")
    assert changed == model.predict(["alpha was nice alpha"], languages="en")


def test_a_large_input_goes_through_in_chunks_and_in_order(model, monkeypatch):
    texts = [row[4] for row in keyword_rows(50, seed=2)]
    whole = [(p.language, p.labels) for p in model.predict(texts)]
    sizes, hear = [], Voters.hear
    monkeypatch.setattr(predictor, "CHUNK_ROWS", 16)
    monkeypatch.setattr(Voters, "hear", lambda *given: sizes.append(len(given[2])) or hear(*given))
    assert [(p.language, p.labels) for p in model.predict(texts)] == whole
    assert sum(sizes) == 100
    assert max(sizes) <= 16
