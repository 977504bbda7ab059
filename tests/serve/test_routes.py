"""What each route answers."""

import json
from functools import partial

import pytest
from huggingface_hub import InferenceClient, constants
from huggingface_hub.errors import HfHubHTTPError
from jsonschema import ValidationError, validate
from prometheus_client.parser import text_string_to_metric_families

from exist_ensemble import load
from exist_ensemble.data.posts import Post
from exist_ensemble.inference.explanation import explain
from tests.conftest import json_lines
from tests.run.test_hub import RELEASED
from tests.tiny import keyword_rows, write_rows

JSON = {"Content-Type": "application/json"}
POSTS = ["Women are too stupid to be allowed to vote.", "Hoy llueve mucho en Madrid.", "ok"]
UNANSWERED = {
    "": "no text",
    "[removed]": "removed",
    "Das Buch liegt schon seit gestern auf dem Tisch und niemand liest es": "another language",
}
LONG = " ".join(
    [*["The bus was late again this morning, so I walked to the office."] * 12, POSTS[0]]
)


def test_predictions_are_a_files_rows(served, counted, command, saved, tmp_path):
    texts = [
        "the alpha post",
        "el beta de la casa",
        "",
        "null",
        "<p>the caf&eacute;<br>alpha</p>",
        "el aÃ±o beta",
        "half \ud83d emoji\x00",
    ]
    file = saved("".join(json.dumps({"text": text}) + "\n" for text in texts), "posts.jsonl")
    command("predict", file, "--run", run := counted(), "--out", tmp_path / "out.jsonl")
    response = served(run=run).post("/predict", content=json.dumps({"texts": texts}), headers=JSON)
    assert response.json() == {"predictions": json_lines(tmp_path / "out.jsonl")}


def test_a_posts_scores_are_a_files_whatever_its_neighbours(served, command, saved, tmp_path):
    texts, client = [*POSTS, LONG, *UNANSWERED], served()
    file = saved("".join(json.dumps({"text": text}) + "\n" for text in texts), "posts.jsonl")
    command("predict", file, "--out", tmp_path / "out.jsonl")
    for text, row in zip(texts, json_lines(tmp_path / "out.jsonl"), strict=True):
        [alone] = client.post("/predict", json={"texts": [text]}).json()["predictions"]
        assert (alone["sexist"], alone["unanswered"]) == (row["sexist"], row["unanswered"])
        for name in ("sexist_scores", "category_scores"):
            assert alone[name] == pytest.approx(row[name], abs=1e-3)


def test_a_post_without_an_answer_says_why_and_fails_no_request(served):
    client, texts = served(characters=100), [*UNANSWERED, "bonjour", "a" * 101, POSTS[0]]
    body = {"texts": texts, "languages": [None, None, None, "fr", None, None]}
    *rows, last = client.post("/predict", json=body).json()["predictions"]
    too_long = "malformed row: texts[4]: its text has more than 100 characters."
    assert [r["unanswered"] for r in rows] == [*UNANSWERED.values(), "another language", too_long]
    assert {row[key] for row in rows for key in ("sexist", "sexist_scores", "category")} == {None}
    assert (last["sexist"], last["unanswered"]) == ("yes", None)
    ranked = client.post("/tasks/sexist", json={"inputs": ["", POSTS[0]]}).json()
    assert [len(each) for each in ranked] == [0, 2]
    explained = client.post("/explain", json={"text": "[removed]"}).json()
    assert explained.pop("prediction")["unanswered"] == "removed"
    assert explained == {"label": None, "span": None, "words": []}


def test_languages_and_a_threshold_are_a_requests_own(served):
    def column(name, **options):
        rows = client.post("/predict", json={"texts": POSTS} | options).json()["predictions"]
        return [row[name] for row in rows]

    client = served()
    assert column("language")[:2] == ["en", "es"]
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
    expected = load(run).predict(POSTS[:1])
    ranked = client.post("/tasks/finegrained", json={"inputs": POSTS[:1]}).json()
    for labels, each in zip(ranked, expected, strict=True):
        scores = {label["label"]: label["score"] for label in labels}
        assert scores == pytest.approx(each.scores["finegrained"])
    refused = client.post("/predict", json={"texts": POSTS, "threshold": 0.3})
    assert (refused.status_code, "two labels" in refused.text) == (422, True)
    explained = client.post("/explain", json={"text": POSTS[0]}).json()
    assert explained["label"] == expected[0].labels["finegrained"][0]


def test_an_explanation_is_the_commands(served, counted):
    client, text = served(run=(run := counted()), texts=1), "the alpha post"
    [expected] = explain(load(run), [Post("", text, "", "")], None)
    found = client.post("/explain", json={"text": text}).json()
    assert found["label"] == expected.label
    assert [each["word"] for each in found["words"]] == text.split()
    effects = {each["word"]: each["effect"] for each in found["words"]}
    assert effects == pytest.approx(dict(expected.words), abs=1e-7)


def test_a_long_posts_explanation_shows_the_span_that_decided(served):
    found = served().post("/explain", json={"text": LONG}).json()
    assert (found["label"], POSTS[0] in found["span"]) == ("yes", True)
    assert len(found["span"]) < len(LONG) / 2
    assert [each["word"] for each in found["words"]] == found["span"].split()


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


def test_health_tells_runs_apart(served, counted):
    ready, again, other = (served(run=run).get("/health").json() for run in (None, None, counted()))
    assert (ready["run"], ready["tasks"]["sexist"]) == ("a run", ["no", "yes"])
    assert ready["fingerprint"] == again["fingerprint"] != other["fingerprint"]
    assert served().head("/health").status_code == 200


def test_metrics_count_the_answers_and_keep_no_clients_words(served):
    client, texts = served(), [*POSTS[:2], POSTS[0], *UNANSWERED, "bonjour"]
    body = {"texts": texts, "languages": [*[None] * 6, "private"]}
    rows = client.post("/predict", json=body).json()["predictions"]
    assert client.get("/private").json() == {"error": "Not Found"}
    text = client.get("/metrics").text
    assert "private" not in text
    samples = {
        (sample.name.removeprefix("exist_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {
        ("requests_total", "/predict", "200"): 1,
        ("requests_total", "other", "404"): 1,
        ("batch_texts_sum",): 7,
        ("queue_texts",): 0,
        ("answered_total", "en"): 2,
        ("answered_total", "es"): 1,
        ("flagged_total", "en"): 2,
        ("flagged_total", "es"): 0,
        ("flag_rate",): 2 / 3,
        ("labels_total", "none", "category"): 1,
        ("unanswered_total", "no text"): 1,
        ("unanswered_total", "removed"): 1,
        ("unanswered_total", "another language"): 2,
        ("unanswered_total", "malformed row"): 0,
        ("score_bucket", "0.25"): 1,
        ("score_count",): 3,
        ("score_sum",): sum(row["sexist_scores"]["yes"] for row in rows[:3]),
    }
    assert {key: samples[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("run", [None, RELEASED / "format-4/hierarchical/run"])
def test_the_examples_work_and_replies_fit_their_schemas(served, run):
    def check(path, response, status=200):
        [(kind, declared)] = spec["paths"][path][response.request.method.lower()]["responses"][
            str(status)
        ]["content"].items()
        assert (response.status_code, response.headers["Content-Type"]) == (status, kind)
        for line in response.text.splitlines():
            validate(json.loads(line), declared["schema"] | {"components": spec["components"]})
        with pytest.raises(ValidationError):
            validate({"other": 1}, declared["schema"] | {"components": spec["components"]})

    spec = (client := served(run=run, body=1000)).get("/openapi.json").json()
    check("/health", client.get("/health"))
    for path in ("/predict", "/tasks/{task}", "/explain", "/files"):
        route = spec["paths"][path]["post"]
        kind, body = next(iter(route["requestBody"]["content"].items()))
        name = body["schema"].get("$ref", "").rpartition("/")[2]
        example = body.get("example") or json.dumps(
            spec["components"]["schemas"][name]["examples"][0]
        )
        needed = [each for each in route.get("parameters", ()) if each["required"]]
        given = {
            each["name"]: each["examples"]["CSV"]["value"]
            if "examples" in each
            else each["schema"]["enum"][0]
            for each in needed
        }
        ask = partial(
            client.post, path.format(**given), params=given, headers={"Content-Type": kind}
        )
        check(path, ask(content=example))
        check(path, ask(content=""), 422)
    check("/predict", client.post("/predict", json={"texts": [*POSTS, *UNANSWERED]}))
    check("/predict", client.post("/predict", content=" " * 1001), 413)
    assert "Hub token" in spec["info"]["description"]


def test_a_token_guards_all_but_the_pages_and_health(served):
    client = served(token="secret")
    for path in ("/", "/docs", "/openapi.json", "/health"):
        assert client.get(path).status_code == 200
    for path in ("/predict", "/tasks/sexist", "/explain", "/files", "/metrics"):
        for given in (b"", b"Bearer", b"Bearer secre", b"Basic secret", b"secret", b"Bearer \xff"):
            response = client.post(path, headers={b"Authorization": given})
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert client.get("/metrics", headers={"Authorization": "bearer secret"}).status_code == 200
