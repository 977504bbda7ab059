"""What each route answers."""

import json

import pytest
from huggingface_hub import InferenceClient, constants
from huggingface_hub.errors import HfHubHTTPError
from prometheus_client.parser import text_string_to_metric_families

from exist_ensemble import load
from exist_ensemble.inference.explanation import explain
from tests.conftest import json_lines
from tests.run.test_hub import RELEASED
from tests.tiny import keyword_rows, write_rows

JSON = {"Content-Type": "application/json"}
POSTS = ["Women are too stupid to be allowed to vote.", "Hoy llueve mucho en Madrid.", ""]


def test_predictions_are_a_files_rows(served, counted, command, saved, tmp_path):
    texts = ["the alpha post", "el beta de la casa", "", "null", "half \ud83d emoji\x00"]
    file = saved("".join(json.dumps({"text": text}) + "\n" for text in texts), "posts.jsonl")
    command("predict", file, "--run", run := counted(), "--out", tmp_path / "out.jsonl")
    response = served(run=run).post("/predict", content=json.dumps({"texts": texts}), headers=JSON)
    assert response.json() == {"predictions": json_lines(tmp_path / "out.jsonl")}


def test_languages_and_a_threshold_are_a_requests_own(served):
    def column(name, **options):
        rows = client.post("/predict", json={"texts": POSTS} | options).json()["predictions"]
        return [row[name] for row in rows]

    client = served()
    assert column("language") == ["en", "es", "en"]
    assert column("language", languages="Spanish") == ["es"] * 3
    assert column("language", languages=["ES", None, "es-MX"]) == ["es"] * 3
    assert column("sexist", threshold=1e-9) == ["yes"] * 3
    assert column("sexist", threshold=1 - 1e-9) == ["no"] * 3
    assert column("id", texts=[]) == []


def test_a_mistake_gets_422_and_its_cause(served):
    client = served(texts=3)
    for body, cause in {
        '{"texts": ["a", "b", "c", "d"]}': "up to 3 texts",
        '{"text": "a"}': "texts: Field required",
        '{"texts": "a"}': "texts: Input should be a valid list",
        '{"texts": ["a", null]}': "texts.1: Input should be a valid string",
        '{"texts": [NaN]}': "texts.0",
        '{"texts": ["a"], "language": "es"}': "language: Extra inputs",
        '{"texts": ["a"], "\\ud83d": 1}': "",
        '{"texts": ["a"], "languages": ["en", "es"]}': "Expected 1 languages",
        '{"texts": ["a", "b"], "languages": ["en", "fr"]}': "texts[1]: the language 'fr'",
        '{"texts": ["a"], "languages": [1]}': "languages: Expected a language",
        '{"texts": ["a"], "threshold": 50}': "threshold: Input should be less than 1",
        '{"texts": ["a"], "threshold": NaN}': "threshold",
        '{"texts": ["a",]}': "not JSON",
        '{"texts": ["año"]}'.encode("cp1252"): "UTF-8",
        "[" * 10_000: "cannot be read as JSON",
        '["a"]': "Expected a JSON object",
        "": "Expected a JSON object",
    }.items():
        response = client.post("/predict", content=body, headers=JSON)
        assert (response.status_code, cause in response.json()["error"]) == (422, True), body
    assert "application/json" in client.post("/predict", content='{"texts": []}').json()["error"]


def test_hugging_faces_client_classifies(served, ready, monkeypatch):
    url = str(served(token="secret").base_url)
    monkeypatch.setattr(constants, "ENDPOINT", url)  # which the library asks about user agents
    client = InferenceClient(f"{url}/tasks/category", token="secret")
    [expected] = (each.scores["category"] for each in ready.predict(POSTS[:1]))
    found = client.text_classification(POSTS[0])
    assert {each.label: each.score for each in found} == expected
    assert [each.label for each in found] == sorted(expected, key=expected.get, reverse=True)
    assert client.text_classification(POSTS[0], top_k=2, function_to_apply="softmax") == found[:2]
    with pytest.raises(HfHubHTTPError, match="Did you mean 'sexist'"):
        client.text_classification("a", model=f"{url}/tasks/sexism")
    with pytest.raises(HfHubHTTPError, match="function_to_apply is softmax"):
        client.text_classification("a", function_to_apply="sigmoid")


def test_it_serves_a_multi_label_run(served):
    client = served(run=(run := RELEASED / "format-4/hierarchical/run"))
    expected = load(run).predict(POSTS)
    ranked = client.post("/tasks/finegrained", json={"inputs": POSTS}).json()
    for labels, each in zip(ranked, expected, strict=True):
        scores = {label["label"]: label["score"] for label in labels}
        assert scores == pytest.approx(each.scores["finegrained"])
    refused = client.post("/predict", json={"texts": POSTS, "threshold": 0.3})
    assert (refused.status_code, "two labels" in refused.text) == (422, True)
    explained = client.post("/explain", json={"text": POSTS[0]}).json()
    assert explained["label"] == expected[0].labels["finegrained"][0]


def test_an_explanation_is_the_commands(served, counted):
    client, text = served(run=(run := counted()), texts=1), "the alpha post"
    [expected] = explain(run, [text], None)
    found = client.post("/explain", json={"text": text}).json()
    assert found["label"] == expected.label
    assert [each["word"] for each in found["words"]] == text.split()
    effects = {each["word"]: each["effect"] for each in found["words"]}
    assert effects == pytest.approx(dict(expected.words), abs=1e-7)
    for long in ("a " * 301, "a" * 10_001):
        assert client.post("/explain", json={"text": long}).json()["words"] == []


def test_a_first_pass_settles_predictions_and_no_explanation(served, counted, command, tmp_path):
    rows = keyword_rows(600, seed=4)
    command("first-pass", write_rows(tmp_path / "a.tsv", rows), "--run", run := counted())
    client, texts = served(run=run, first_pass=True), [row[4] for row in rows[:30]]
    found = client.post("/predict", json={"texts": texts}).json()["predictions"]
    quick, whole = (load(run, first_pass=each).predict(texts) for each in (True, False))
    for row, each in zip(found, quick, strict=True):
        assert row["task1_scores"] == pytest.approx(each.scores["task1"], abs=1e-6)
    settled = next(n for n in range(30) if quick[n] != whole[n])
    explained = client.post("/explain", json={"text": texts[settled]}).json()["prediction"]
    assert explained["task1_scores"] == pytest.approx(whole[settled].scores["task1"], abs=1e-7)


def test_health_metrics_and_docs(served):
    client = served()
    assert client.get("/health").json()["tasks"]["sexist"] == ["no", "yes"]
    assert client.head("/health").status_code == 200
    client.post("/predict", json={"texts": POSTS})
    assert client.get("/a-post").json() == {"error": "Not Found"}
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["exist_requests_total", "/predict", "200"] == 1
    assert samples["exist_requests_total", "other", "404"] == 1
    assert (samples["exist_batch_texts_sum",], samples["exist_queue_texts",]) == (3, 0)
    assert "/openapi.json" in client.get("/docs").text
    assert {"/predict", "/tasks/{task}"} < {*client.get("/openapi.json").json()["paths"]}


def test_a_token_guards_all_but_the_pages_and_health(served):
    client = served(token="secret")
    for path in ("/", "/docs", "/openapi.json", "/health"):
        assert client.get(path).status_code == 200
    for path in ("/predict", "/tasks/sexist", "/explain", "/files", "/metrics"):
        for given in (b"", b"Bearer", b"Bearer secre", b"Basic secret", b"secret", b"Bearer \xff"):
            response = client.post(path, headers={b"Authorization": given})
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert client.get("/metrics", headers={"Authorization": "bearer secret"}).status_code == 200
