"""What goes out beside the answers, and comes back in."""

import json
from datetime import UTC, date, datetime

import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook

from exist_ensemble import ExistError, Prediction, evaluate
from exist_ensemble.data.columns import ReadOptions
from exist_ensemble.data.posts import open_input, posts_of
from exist_ensemble.submission.kept import kept_columns
from exist_ensemble.submission.table import TYPED, Columns, write_table
from exist_ensemble.tasks import TASKS, Task

SUFFIXES = [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"]
SEXIST = Task("sexist", ("no", "yes"))


def answer(task, label=-1):
    scores = {each: float(each == task.labels[label]) for each in task.labels}
    labels = {task.name: task.labels[label]}
    return Prediction(language="en", labels=labels, scores={task.name: scores})


def answered(source, path, task=SEXIST, scores=True, keep=True):
    """Every sound row gets the task's last label."""
    table = open_input(source, (), ReadOptions(keep_going=True))
    kept = kept_columns(table, [task.name], path.suffix in TYPED) if keep else ()
    pairs = ((post, None if post.fault else answer(task)) for post in posts_of(table))
    return write_table(path, Columns([task], scores, True, kept), pairs, path.parent)[0]


@given(
    texts=st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0"))
        | st.sampled_from(["NA", "=1+1", " @a", "'@a", "-3", "a\rb", "_x000D_", "#N/A", "007"]),
        min_size=1,
        max_size=4,
    ),
    suffix=st.sampled_from(SUFFIXES),
)
def test_any_kept_texts_come_back_as_they_were(tmp_path_factory, texts, suffix):
    path = answered(texts, tmp_path_factory.mktemp("any") / f"a{suffix}")
    back = posts_of(open_input(path, (), ReadOptions({"text": "text"})))
    assert [post.text for post in back] == texts
    if suffix == ".xlsx":
        assert all(cell.data_type != "f" for row in load_workbook(path).active for cell in row)


def test_numbers_and_dates_stay_such_and_the_id_comes_once(tmp_path):
    (file := tmp_path / "posts.csv").write_text(
        "tweet_id,text,likes,share,zip,day,at,big\n"
        "7,12,,1,08001,2024-03-01,2024-03-01T10:00:00+02:00,1234567890123456789\n"
        "8,Tea,3,0.5,28001,2024-03-02,2024-03-02T10:00:00Z,2\n"
    )
    noon = datetime(2024, 3, 1, 8, tzinfo=UTC)
    wanted = {"text": "12", "likes": None, "share": 1.0, "zip": "08001", "day": date(2024, 3, 1)}
    wanted |= {"at": noon, "big": "1234567890123456789"}
    parquet = answered(file, tmp_path / "a.parquet")
    first, second = pyarrow.parquet.read_table(parquet).to_pylist()
    assert [*first][4:] == ["unanswered", *wanted]
    assert (first | wanted, second["likes"]) == (first, 3)
    for source in (file, parquet):
        header, row, _ = load_workbook(answered(source, tmp_path / "a.xlsx")).active.values
        in_excel = {"day": datetime(2024, 3, 1), "at": noon.replace(tzinfo=None)}
        assert dict([*zip(header, row, strict=True)][-7:]) == wanted | in_excel


def test_json_keeps_its_own_types_and_a_mixed_column_is_text(tmp_path):
    rows = [{"text": "a", "code": "7", "n": 2**60, "any": 1}, {"text": "b", "any": "x", "on": True}]
    table = pyarrow.parquet.read_table(answered(rows, tmp_path / "a.parquet")).to_pydict()
    wanted = {"code": ["7", ""], "n": [2**60, None], "any": ["1", "x"], "on": [None, True]}
    assert table | wanted == table
    assert load_workbook(answered(rows, tmp_path / "a.xlsx")).active["I2"].value == str(2**60)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("task", [SEXIST, TASKS["task1"]], ids=["own", "task1"])
@pytest.mark.parametrize(("scores", "keep"), [(True, True), (False, True), (False, False)])
def test_whatever_is_written_can_be_scored(tmp_path, caplog, suffix, task, scores, keep):
    gold = [
        {"id": f"p{n}", "lang": "en", "text": "Tea", task.name: label, "labels": "a,b"}
        for n, label in enumerate([0, 1, 1, 0, "not sexist"])
    ]
    posts = [gold[0] | {"text": ["not one value"]}, *gold[1:]]
    path = answered(posts, tmp_path / f"a{suffix}", task, scores, keep)
    assert evaluate(path, gold) == {task.name: {"accuracy": 0.5, "macro_f1": pytest.approx(1 / 3)}}
    assert "1 posts unanswered" in caplog.text


def test_an_unanswered_row_has_only_its_id_and_its_reason(tmp_path):
    path = answered([{"id": 1, "text": ["a"]}], tmp_path / "a.jsonl", keep=False)
    row = json.loads(path.read_text())
    assert "line 1: 'text' should be one value" in row.pop("unanswered")
    assert row == {"id": "1", "language": None, "sexist": None, "sexist_scores": None}


def test_two_files_are_compared_on_the_posts_that_both_answered(tmp_path):
    gold = [{"id": n, "text": "a", "sexist": label} for n, label in enumerate([0, 1, 0, 1])]
    ours = answered([gold[0] | {"text": [1]}, *gold[1:]], tmp_path / "a.csv")
    theirs = answered([*gold[:3], gold[3] | {"text": [1]}], tmp_path / "b.csv")
    difference = evaluate(ours, gold, against=theirs)["sexist"]["difference"]["accuracy"]
    assert difference == {"value": 0, "low": 0, "high": 0}


def test_predictions_are_scored_in_the_golds_order():
    gold = [{"id": n, "sexist": label} for n, label in ((3, "yes"), (1, "no"), (2, "no"))]
    predictions = [answer(SEXIST, 1), answer(SEXIST, 0), answer(SEXIST, 0)]
    assert evaluate(predictions, gold)["sexist"]["accuracy"] == 1
    with pytest.raises(ExistError, match="Expected 3 predictions"):
        evaluate(predictions[:2], gold)
