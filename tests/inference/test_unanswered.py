"""Empty, removed and foreign posts get a reason and no label."""

from dataclasses import replace

import pandas as pd
import pytest

from exist_ensemble import load
from exist_ensemble.data.posts import Post
from tests.conftest import json_lines
from tests.tiny import write_rows

FOREIGN = "another language"
POSTS = [
    ("", "", "no text"),
    (" \u200b&nbsp;\n", "en", "no text"),
    ("<Media omitted>", "", "no text"),
    ("[removed]", "", "removed"),
    (" [Deleted] ", "en", "removed"),
    ("[ Removed by Reddit ]", "", "removed"),
    ("Se eliminó este mensaje.", "", "removed"),
    ("Frauen gehören in die Küche und sollten überhaupt nicht wählen dürfen", "", FOREIGN),
    ("As mulheres não deveriam trabalhar fora de casa, isso é uma vergonha", "", FOREIGN),
    ("女性は家にいるべきだと思います", "", FOREIGN),
    ("alpha alpha", "fr", FOREIGN),
    ("They removed the [deleted] sign", "", None),
    ("null", "", None),
    ("😀", "", None),
    ("@ana https://a.org", "und", None),
]
TEXTS, LANGUAGES, REASONS = map(list, zip(*POSTS, strict=True))


@pytest.fixture
def file(tmp_path):
    rows = [[n, text, language] for n, (text, language, _) in enumerate(POSTS, start=1)]
    return write_rows(tmp_path / "posts.csv", rows, ["id", "text", "language"])


def test_python_a_frame_and_a_file_give_the_same_reasons(counted, command, file, tmp_path):
    model = load(run := counted())
    answers = model.predict(TEXTS, languages=LANGUAGES)
    assert [each.unanswered for each in answers] == REASONS
    for each in answers:
        nulls = {value is None for value in (*each.labels.values(), *each.scores.values())}
        assert nulls == {bool(each.unanswered)}
    frame = model.predict_frame(pd.DataFrame({"text": TEXTS, "language": LANGUAGES}))
    assert [*frame.unanswered.fillna("")] == [reason or "" for reason in REASONS]
    assert "learnt" not in frame
    assert command("predict", file, "--run", run, "--out", out := tmp_path / "a.jsonl")[0] == 0
    assert [row["unanswered"] for row in json_lines(out)] == REASONS


def test_a_submission_answers_every_row(counted, command, file, tmp_path):
    options = "--team", "us", "--edition", 2021, "--out", tmp_path
    status, _, log = command("predict", file, "--run", counted(), *options)
    assert status == 0, log
    lines = (tmp_path / "exist2021_us/task1_us_1").read_text().splitlines()
    assert len(lines) == len(POSTS)
    assert {line.split("\t")[2] for line in lines} <= {"sexist", "non-sexist"}


def test_answering_logs_nothing_and_keeps_a_faulty_row_in_its_place(counted, caplog):
    model, post = load(counted()), Post("1", "alpha alpha", "", "line 2")
    caplog.clear()
    faulty, empty, whole = model.answer([replace(post, fault="odd"), replace(post, text=""), post])
    assert (faulty.unanswered, faulty.reason) == ("malformed row: odd", "malformed row")
    assert (empty.reason, whole.labels["task1"], caplog.text) == ("no text", "sexist", "")
