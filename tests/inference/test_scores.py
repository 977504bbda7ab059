"""A post's scores are its own: no neighbour moves them, and none is filler."""

from random import Random

import pytest
import torch

from exist_ensemble import load
from exist_ensemble.data.posts import posts_of, read_input, sample_test
from exist_ensemble.models.transformer import runtime
from tests.conftest import json_lines
from tests.tiny import keyword_rows, write_rows


def assert_alike_in_any_company(model, texts):
    def scores(some):
        answers = model.predict(some)
        return [{(t, k): v for t in a.scores for k, v in a.scores[t].items()} for a in answers]

    together = dict(zip(texts, scores(texts), strict=True))
    others = Random(0).sample(texts, len(texts) // 2)
    for some in (others, *([text] for text in others[:8])):
        for text, own in zip(some, scores(some), strict=True):
            assert own == pytest.approx(together[text], abs=0.001)


def test_int8_in_any_batch_and_from_a_file(command, tmp_path):
    texts = [post.text for post in posts_of(read_input(sample_test(["task1"])))[:40]]
    assert_alike_in_any_company(model := load(), texts)
    file = write_rows(tmp_path / "a.csv", [[text] for text in texts[:9]], ["text"])
    command("predict", file, "--out", out := tmp_path / "a.jsonl")
    for row, text in zip(json_lines(out), texts[:9], strict=True):
        assert row["sexist_scores"] == pytest.approx(model.predict(text)[0].scores["sexist"], 1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_torch_members_in_any_batch(run, dtype, monkeypatch):
    monkeypatch.setattr(runtime, "precision", lambda *_, **__: dtype)
    rows = keyword_rows(30, seed=3)
    texts = [" ".join([row[4]] * (1 + n % 3)) for n, row in enumerate(rows)]
    assert_alike_in_any_company(load(run), texts)


def test_a_string_is_repaired_as_a_files_text_is():
    text = "Las mujeres están mejor en la cocina"
    garbled, clean = load().predict([f"<p>{text}</p>".encode().decode("cp1252"), text])
    assert garbled == clean


def test_task_2_is_scored_where_task_1_says_no(counted):
    [answer] = load(counted()).predict("zero zero zero golf", languages="en")
    assert answer.labels == {"task1": "non-sexist", "task2": "non-sexist"}
    _, *others, golf = answer.scores["task2"].values()
    assert golf > 2 * max(others)
    assert golf + sum(others) == pytest.approx(answer.scores["task1"]["sexist"])
