"""What goes out beside the answers, and comes back in."""

import csv
import json
from datetime import UTC, date, datetime

import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook

from exist_ensemble import ExistError, Prediction, evaluate
from exist_ensemble.answers.kept import Survey
from exist_ensemble.answers.reading import open_answers
from exist_ensemble.answers.schema import Columns
from exist_ensemble.answers.writing import SUFFIXES, write_table
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.posts import Post, open_input, posts_of
from exist_ensemble.tasks import TASKS, Parent, Task

SEXIST = Task("sexist", ("no", "yes"))


def answer(task, label=-1):
    scores = {each: float(each == task.labels[label]) for each in task.labels}
    labels = {task.name: task.labels[label]}
    return Prediction(language="en", labels=labels, scores={task.name: scores})


def withheld(task, reason):
    nothing = {task.name: None}
    return Prediction(language="", labels=nothing, scores=nothing, unanswered=reason)


def answered(source, path, task=SEXIST, scores=True, keep=True, for_person=False):
    """Every sound row gets the task's last label."""
    table = open_input(source, (), ReadOptions(keep_going=True), (survey := Survey()).add)
    columns = Columns([task], scores, kept=survey.kept(table, [task.name]) if keep else ())
    pairs = ((p, withheld(task, p.fault) if p.fault else answer(task)) for p in posts_of(table))
    write_table(path, columns, pairs, for_person)
    return path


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
    assert [post.given["text"] or "" for post in back] == texts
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


def test_unanswered_predictions_keep_their_places_and_are_counted(caplog):
    gold = [{"id": n, "sexist": label} for n, label in ((3, "yes"), (1, "yes"), (2, "no"))]
    predictions = [answer(SEXIST, 1), withheld(SEXIST, "removed"), answer(SEXIST, 0)]
    scores = evaluate(predictions, gold, breakdown=True)["sexist"]
    assert (scores["accuracy"], scores["rows"], scores["unanswered"]) == (1, 2, 1)
    assert "'removed': 1" in caplog.text


def test_an_unanswered_row_excuses_no_other_missing_id():
    gold = [{"id": n, "sexist": "yes"} for n in range(3)]
    rows = [{"id": 0, "language": "en", "sexist": "yes", "unanswered": None}]
    rows += [{"id": 1, "language": None, "sexist": None, "unanswered": "no text"}] * 2
    with pytest.raises(ExistError, match="Missing: '2'"):
        evaluate(rows, gold)


KIND = Task("kind", ("Threat", "abuse"), Parent("sexist", "yes", "none"))
TOPICS = Task("topics", ("pay", "sport"), multi_label=True)
ROWS = [  # the third is in a language that `topics` lacks
    (["yes", "Threat", ["pay", "sport"]], True),
    (["no", "none", []], False),
    (["yes", "abuse", None], False),
    ([None, None, None], False),
]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("scores", [True, False])
def test_the_reader_gets_back_what_the_writer_was_given(tmp_path, suffix, scores, caplog):
    tasks, pairs = [SEXIST, KIND, TOPICS], []
    for number, (answers, learnt) in enumerate(ROWS):
        labels = {task.name: each for task, each in zip(tasks, answers, strict=True)}
        shares = {
            t.name: None if a is None else {x: float(x == a or x in [*a]) for x in t.labels}
            for t, a in zip(tasks, answers, strict=True)
        }
        why = None if answers[0] else "no text"
        own = Prediction(language="en", labels=labels, scores=shares, unanswered=why, learnt=learnt)
        pairs.append((Post(str(number), "", "", ""), own))
    write_table(path := tmp_path / f"a{suffix}", Columns(tasks, scores, learnt=True), pairs)
    back = open_answers(path)
    rows = list(back.table.records)
    assert (back.tasks, back.has_scores, back.has_learnt) == (tasks, scores, True)
    assert [back.learnt(row) for row in rows] == [True, False, False, False]
    assert [back.unanswered(row) for row in rows] == ["", "", "", "no text"]
    assert [back.unanswered(row, TOPICS) for row in rows[1:]] == ["", "another language", "no text"]
    assert [*back.scores(rows[0], KIND)] == [0, 1, 0]

    topics = ["pay,sport", "", "pay", "sport"]
    gold = [{"id": n, "sexist": "yes", "topics": each} for n, each in enumerate(topics)]
    found = evaluate(path, gold, breakdown=True)
    assert [(own["rows"], own["unanswered"]) for own in found.values()] == [(3, 1), (2, 2)]
    assert (found["topics"]["subset_accuracy"], found["sexist"]["learnt"]) == (1, 1)
    assert "was taught 1 of these posts" in caplog.text


def test_kept_columns_are_never_taken_for_answers(tmp_path):
    post = {"text": "Tea", "sexist": "no", "sexist_scores.no": 1, "learnt": True, "forum": "a"}
    post |= {"toxic": "no", "toxic_scores.no": 0.5, "toxic_scores.yes": 0.5}
    for scores in (True, False):
        back = open_answers(answered([post], tmp_path / "a.csv", scores=scores))
        assert (back.tasks, back.has_learnt) == ([SEXIST], False)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("id,language,task1,task2\n1,en,sexist,objectification\n", ["task1", "task2"]),
        ("id,language,sexist,kind\n1,en,no,none\n2,en,yes,abuse\n", ["sexist", "kind"]),
        ("id,language,sexist,text,forum\n1,en,no,Tea time,a\n2,en,yes,At last,b\n", ["sexist"]),
        ("id,language,rude,rude_scores.no,rude_scores.yes,text\n1,en,no,0.9,0.1,Tea\n", ["rude"]),
    ],
)
def test_tables_from_before_the_column_unanswered_open_whole(saved, content, names):
    back = open_answers(saved(content))
    assert [task.name for task in back.tasks] == names
    assert all(task.parent.task == names[0] for task in back.tasks[1:])
    assert not any(map(back.unanswered, back.table.records))


@pytest.mark.parametrize("word", ["tea ", "😤", "\x01_x0041_ "])
def test_a_post_that_is_too_long_for_a_cell_goes_on_in_others(tmp_path, word):
    texts = ["At last", f"Start {word * 20_000} end"]
    path = answered([{"text": text, "forum": "a"} for text in texts], tmp_path / "a.xlsx")
    header, *rows = load_workbook(path).active.values
    assert header[header.index("forum") + 1] == "text (part 2)"
    assert max(len(str(cell).encode("utf-16-le")) for cell in rows[1]) <= 2 * 32_767
    assert [record.cells["text"] for record in open_answers(path).table.records] == texts


def test_a_table_for_a_person(tmp_path):
    posts = [{"id": "1234567890123456789", "likes": 3, "text": "=¿Qué más?"}]
    path = answered(posts, tmp_path / "a.csv", for_person=True)
    header, row = csv.reader(path.read_text(encoding="utf-8").splitlines())
    assert (header[:2], row[:2]) == (
        ["\ufefftext", "id"],
        ["'=¿Qué más?", '="1234567890123456789"'],
    )
    sheet = load_workbook(answered(posts, tmp_path / "a.xlsx", for_person=True)).active
    assert [cell.value for cell in sheet[2][:2]] == [posts[0]["text"], posts[0]["id"]]
    assert (sheet.freeze_panes, sheet.column_dimensions["A"].width) == ("A2", 80)


@pytest.mark.parametrize("header", ["comment_text", "Opinión"])
def test_a_column_that_was_not_scored_is_never_taken_for_the_posts(tmp_path, header):
    post = {"text": "The thread's start", "post": "Its title", header: "The reply"}
    table = open_input([post], (), ReadOptions({"text": header}), (survey := Survey()).add)
    assert [each.name for each in survey.kept(table, [])] == ["input_text", "input_post", header]


def test_moved_columns_leave_the_tasks_in_their_order(saved):
    back = open_answers(saved("task2,task1,language,id\nobjectification,sexist,en,1\n"))
    assert back.tasks == [*TASKS.values()]
