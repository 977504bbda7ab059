"""From the files that people have to answers, through the command line and `Model`."""

import gzip
import io
import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from exist_ensemble import ExistError, evaluate, load
from exist_ensemble.inference import loop
from tests import counting
from tests.conftest import COMMAND, json_lines
from tests.data.reading import as_lines

RELEASED = Path(__file__).parents[1] / "released"
POSTS = [
    {"id": "01", "text": 'alpha, they said "alpha"'},
    {"id": "02", "text": "@ana el tiempo era bueno\nesta tarde zero"},
]
ODD = (
    "id,lang,text\n1,en,alpha\n2,en,too,many\n3,fr,alpha\n4,und,zero\n"
    "5,,nous avons beaucoup aimé cette journée\n6,,今天天气很好\n"
)


@pytest.fixture
def predict(counted, command, tmp_path):
    run = counted()

    def call(file, *options):
        out = tmp_path / "answers.jsonl"
        status, _, log = command("predict", file, "--run", run, "--out", out, *options)
        return (None if status else json_lines(out)), log

    return call


def test_the_same_posts_get_the_same_answers_in_every_format(predict, saved, tmp_path):
    frame = pd.DataFrame(POSTS)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.tsv.xz", sep="\t", index=False)
    saved(as_lines(POSTS[0]), "shards/1.jsonl")
    saved(gzip.compress(frame[1:].to_csv(index=False).encode()), "shards/2.csv.gz")
    saved(json.dumps({"data": POSTS, "meta": {}}), "page.json")
    wanted, _ = predict(saved(frame.to_csv(index=False)))
    assert [(row["id"], row["language"]) for row in wanted] == [("01", "en"), ("02", "es")]
    for name in ("a.xlsx", "a.parquet", "a.tsv.xz", "shards", "shards/?.*", "page.json"):
        assert predict(tmp_path / name)[0] == wanted
    bare = saved(frame.to_csv(index=False, header=False))
    assert predict(bare, "--no-header", "--column", "id=1", "--column", "text=2")[0] == wanted


def test_an_output_never_replaces_a_shard(counted, command, saved):
    shard = saved("text\nalpha\n", "shards/1.csv")
    _, _, log = command("predict", shard.parent, "--run", counted(), "--out", shard)
    assert "is an input" in log


def test_odd_rows_stop_a_prediction_unless_it_keeps_going(predict, saved, monkeypatch):
    monkeypatch.setattr(loop, "CHUNK_ROWS", 2)
    rows, log = predict(file := saved(ODD))
    assert rows is None
    assert "line 3: expected 3 cells" in log
    assert "add --keep-going" in log
    rows, log = predict(file, "--keep-going")
    assert [row["id"] for row in rows] == list("123456")
    assert [row["task1"] for row in rows] == ["sexist", None, None, "non-sexist", None, None]
    assert [bool(row["unanswered"]) for row in rows] == [not row["task1"] for row in rows]
    assert "4 of 6 rows have no answer" in log


def test_a_submission_stays_strict(predict, saved):
    assert "takes no --keep-going" in predict(saved(ODD), "--team", "a", "--keep-going")[1]
    assert "--keep-going" not in predict(saved(ODD), "--team", "a")[1]


def test_foreign_posts_are_unanswered_without_any_option(predict, saved):
    rows, log = predict(saved(ODD.replace("too,", "")))
    assert [row["id"] for row in rows if row["unanswered"] == "another language"] == [*"356"]
    assert "3 of 6 rows have no answer" in log


def test_standard_input_is_answered_line_by_line():
    command = [*COMMAND, "predict", "-", "--run", RELEASED / "format-4/export/run"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for line, id_ in ((b"alpha\n\n", "1"), (b"zero\n", "3")):
            process.stdin.write(line)
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == id_
    assert process.returncode == 0


def test_a_fault_on_standard_input_comes_after_the_earlier_answers(counted, command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(ODD.encode())))
    status, out, log = command("predict", "-", "--run", counted())
    assert (status, json.loads(out)["id"]) == (2, "1")
    assert "standard input, line 3" in log


def test_a_data_frame_comes_back_flat_with_its_index_and_types(counted):
    frame = pd.DataFrame(
        {
            "text": ["alpha", None, "zero"],
            "likes": pd.array([1, None, 3], "Int32"),
            "task1": pd.Categorical(["sexist", "sexist", "non-sexist"]),
        },
        index=pd.Index([9, 9, 4], name="post"),
    )
    model = load(counted())
    out, predictions = model.predict_frame(frame), model.predict(frame)
    pd.testing.assert_frame_equal(out.iloc[:, :3], frame.rename(columns={"task1": "input_task1"}))
    scores = [each.scores["task1"]["sexist"] for each in predictions[::2]]
    assert list(out["task1_scores.sexist"][::2]) == pytest.approx(scores)
    assert list(out["unanswered"].fillna("")) == ["", "no text", ""]
    assert evaluate(out, frame) == evaluate(predictions, frame)
    assert list(model.predict_frame(frame[:0]).columns) == list(out.columns)
    assert model.predict(frame["text"]) == predictions


def test_a_path_is_read_and_anything_else_is_refused(counted, saved):
    model = load(counted())
    assert model.predict(saved("text\nalpha\n")) == model.predict("alpha")
    for wrong in (None, 7, {"text": "alpha"}, [None], Path("absent.csv")):
        with pytest.raises(ExistError):
            model.predict(wrong)


def test_a_new_run_reads_plain_forms_and_an_old_one_does_not(counted, tmp_path):
    plain, styled = texts = ["alpha alpha", "𝐚𝐥𝐩𝐡𝐚 al\u200bpha"]
    assert len({*map(repr, load(counted()).predict(texts))}) == 1
    assert counting.texts_read() == [plain]
    old = load(RELEASED / "format-4/export/run")
    assert old.predict(plain, languages="en") != old.predict(styled, languages="en")


def test_a_run_that_is_replaced_gets_the_new_defaults(counted):
    def saved_recipe(run):
        recipe = json.loads((run / "run.json").read_text())["parts"]["ensemble"]["recipe"]
        return recipe["normalisation"]["plain_forms"], recipe["language_detector"]

    counted({"normalisation.plain_forms": False, "language_detector": "langdetect"})
    assert saved_recipe(counted(overwrite=True)) == (False, "langdetect")
    with pytest.raises(ExistError, match="plain_forms"):
        counted({"normalisation.plain_forms": True})
    assert saved_recipe(counted({"validation_share": 0.3}, overwrite=True)) == (True, "words")
