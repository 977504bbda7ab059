import json
import pickle
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from transformers import pipeline

from exist_ensemble import ExistError, load
from exist_ensemble.inference import loop
from exist_ensemble.tasks import TASKS
from tests import counting
from tests.conftest import run_process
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


def test_a_large_input_goes_through_in_chunks_and_in_order(counted, monkeypatch):
    model, rows = load(counted()), keyword_rows(50, seed=2)
    monkeypatch.setattr(loop, "CHUNK_ROWS", 16)
    assert [p.labels["task2"] for p in model.predict(r[4] for r in rows)] == [r[6] for r in rows]
    assert len(counting.texts_read()) == 100
    assert max(map(len, counting.calls["tokenise"])) <= 16


def test_a_member_reads_texts_under_its_own_normalisation(counted):
    own = {"backbone": "counting", "languages": ["en", "es"], "normalisation": {"mention": "alpha"}}
    rows = [
        {"text": f"@a {r[4]} www.a.org", "task1": r[5], "task2": r[6]} for r in keyword_rows(50)
    ]
    run = counted({"members.own": own, "normalisation.url": "link"}, rows)
    usual, special = (data.texts[0].split() for data in counting.calls["prepare"])
    assert (usual[0], usual[-1], special[0], special[-1]) == ("@user", "link", "alpha", "link")
    load(run).predict(["@b nice www.b.org"], languages="en")
    assert counting.texts_read() == ["@user nice link", "alpha nice link"]


@pytest.mark.parametrize("trained", ["mixed_run", "later_run"])
def test_threads_share_a_fresh_model_and_it_pickles_after_use(request, trained):
    run = request.getfixturevalue(trained)
    texts = [[row[4] for row in keyword_rows(9, seed=seed)] for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map((model := load(run)).predict, texts))
    assert len(pickled := pickle.dumps(model)) < 1000
    assert together == list(map(pickle.loads(pickled).predict, texts))


def test_each_member_is_loaded_once_however_many_threads_want_it(counted):
    model = load(counted({"members.keywords.seeds": [1, 2]}))
    counting.hooks["load"] = lambda _: time.sleep(0.05)
    with ThreadPoolExecutor(8) as pool:
        assert len({str(each) for each in pool.map(model.predict, ["alpha"] * 8)}) == 1
    assert len(counting.calls["load"]) == 2


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_a_score_that_is_not_finite_is_an_error(counted, value):
    counting.hooks["logits"] = lambda logits: logits.put(0, value)
    with pytest.raises(ExistError, match="keywords/seed-1 is damaged: its scores are not finite"):
        load(counted()).predict(["alpha", "zero"])


def test_prediction_imports_nothing_of_training(later_run):
    program = f"import sys, exist_ensemble as e; e.load({str(later_run)!r}).predict('a'); "
    imported = {*run_process(sys.executable, "-c", program + "print(*sys.modules)").stdout.split()}
    assert "exist_ensemble.models.transformer.runtime" in imported
    assert not imported & {
        "exist_ensemble.training",
        "transformers.trainer",
        "datasets",
        "evaluate",
    }
