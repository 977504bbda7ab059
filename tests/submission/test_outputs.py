import csv
import json
from dataclasses import replace
from zipfile import ZipFile

import pytest

from exist_ensemble import ExistError, Prediction, evaluate
from exist_ensemble.answers.schema import Columns
from exist_ensemble.answers.writing import write_table
from exist_ensemble.data.posts import Post, read_input
from exist_ensemble.submission.folder import Submission, year_of
from exist_ensemble.tasks import LATER_TASKS, TASKS, Task
from tests.tiny import write_json, write_rows

POSTS = [Post("007", "", "en", ""), Post('=1+"1"', "", "es", "")]
LABELS = [("sexist", "objectification"), ("non-sexist", "non-sexist")]


def predictions(tasks=("task1", "task2")):
    for post, answers in zip(POSTS, LABELS, strict=True):
        labels = dict(zip(tasks, answers, strict=False))
        scores = {task: {"non-sexist": 0.25, "other": 0.75} for task in tasks}
        yield Prediction(language=post.language, labels=labels, scores=scores)


def submit(out, posts=POSTS, team="my-team", tasks=("task1", "task2"), **options):
    chosen, table = [TASKS[name] for name in tasks], read_input(["Tea"])
    year = year_of(table, {post.test_case for post in posts}, chosen)
    submission = Submission(out, team, year, chosen, **options)
    submission.prepare()
    return submission.write(zip(posts, predictions(), strict=True), out)


def tabulate(path, answers, tasks=("task1",)):
    columns = Columns([Task(name, ("non-sexist", "other")) for name in tasks])
    write_table(path, columns, zip(POSTS, answers, strict=True))
    return [path]


@pytest.fixture
def gold(tmp_path):
    rows = [[post.id, *labels] for post, labels in zip(POSTS, LABELS, strict=True)]
    return write_rows(tmp_path / "gold.tsv", rows, ["id", "task1", "task2"])


def test_a_submission_is_in_the_organisers_format(tmp_path, gold):
    task1, task2, archive = submit(tmp_path / "out")
    assert task2.read_bytes() == b'EXIST2021\t007\tobjectification\nEXIST2021\t=1+"1"\tnon-sexist\n'
    assert archive == tmp_path / "out" / "exist2021_my-team.zip"
    with ZipFile(archive) as zipped:
        assert zipped.namelist() == [f"exist2021_my-team/task{n}_my-team_1" for n in (1, 2)]
        assert zipped.read(zipped.namelist()[0]) == task1.read_bytes()
    for whole in (archive, task1.parent, tmp_path / "out"):
        assert [task["accuracy"] for task in evaluate(whole, gold).values()] == [1, 1]
    assert list(evaluate(task2, gold)) == ["task2"]


def test_the_edition_comes_from_the_input(tmp_path):
    task1, *_ = submit(tmp_path, [replace(post, test_case="EXIST2022") for post in POSTS])
    assert task1.parent.name == "exist2022_my-team"
    assert task1.read_text().startswith("EXIST2022\t007\t")
    with pytest.raises(ExistError, match="needs one test_case"):
        submit(tmp_path, [replace(post, test_case="../x") for post in POSTS])


def test_an_earlier_task2_file_is_set_aside_not_sent(tmp_path):
    earlier = submit(tmp_path)[1].read_bytes()
    _, archive = submit(tmp_path, tasks=["task1"])
    with ZipFile(archive) as zipped:
        assert zipped.namelist() == ["exist2021_my-team/task1_my-team_1"]
    assert [path.read_bytes() for path in tmp_path.glob("*.earlier")] == [earlier]


def test_two_submissions_in_one_folder_are_not_mixed(tmp_path, gold):
    submit(tmp_path / "out", team="a")
    submit(tmp_path / "out", team="b")
    with pytest.raises(ExistError, match="one file a task"):
        evaluate(tmp_path / "out", gold)


@pytest.mark.parametrize("team", ["", "my_team", "../up", "two words", "-x"])
def test_a_team_name_that_would_break_the_file_names(tmp_path, team):
    with pytest.raises(ExistError, match="team name"):
        submit(tmp_path, team=team)


@pytest.mark.parametrize(
    "name", ["a.jsonl", "a.csv", "a.TSV", "a.parquet", "a.xlsx", "task1_team_1.csv"]
)
def test_every_table_can_be_scored(tmp_path, gold, name):
    [path] = tabulate(tmp_path / name, predictions(), TASKS)
    assert [task["accuracy"] for task in evaluate(path, gold).values()] == [1, 1]


def test_the_json_lines_keys(tmp_path):
    [path] = tabulate(tmp_path / "a.jsonl", predictions(["task1"]))
    assert json.loads(path.read_text().splitlines()[0]) == {
        "id": "007",
        "language": "en",
        "task1": "sexist",
        "task1_scores": {"non-sexist": 0.25, "other": 0.75},
        "unanswered": None,
    }


def test_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    [path] = tabulate(tmp_path / "a.csv", predictions(["task1"]))
    header, _, second = csv.reader(path.read_text().splitlines())
    assert header[3:] == ["task1_scores.non-sexist", "task1_scores.other", "unanswered"]
    assert second == ['\'=1+"1"', "es", "non-sexist", "0.250000", "0.750000", ""]


def test_one_task_is_added_beside_the_others_for_the_same_posts(tmp_path):
    submit(tmp_path, tasks=["task1"])
    *_, archive = submit(tmp_path, tasks=["task2"], adds=True)
    with ZipFile(archive) as zipped:
        assert len(zipped.namelist()) == 2
    submit(tmp_path, [replace(p, id=f"{p.id}0") for p in POSTS], tasks=["task2"], adds=True)
    with ZipFile(archive) as zipped:
        assert zipped.namelist() == ["exist2021_my-team/task2_my-team_1"]


@pytest.mark.parametrize("place", [1, 2], ids=["file", "zip"])
def test_an_edited_submission_needs_overwrite(tmp_path, place):
    paths = submit(tmp_path)
    paths[place].write_text("edited")
    with pytest.raises(ExistError, match="would be lost"):
        submit(tmp_path)
    assert paths[place].read_text() == "edited"
    assert submit(tmp_path, overwrite=True) == paths


def test_a_run_joins_a_submission_from_another_machine(tmp_path, monkeypatch):
    submit(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with ZipFile(submit(tmp_path, number=2)[-1]) as zipped:
        assert len(zipped.namelist()) == 4


@pytest.mark.parametrize(
    ("name", "year"), [("EXIST2024_test.json", 2024), ("test.json", 0), ("EXIST2027_test.json", 0)]
)
def test_a_year_that_nothing_shows_is_asked_for(tmp_path, name, year):
    posts = {"1": {"id_EXIST": "1", "lang": "en", "tweet": "Tea at last"}}
    table, tasks = read_input(write_json(tmp_path / name, posts)), [*LATER_TASKS.values()]
    if year:
        assert year_of(table, (), tasks) == year
    else:
        with pytest.raises(ExistError, match="add --edition YEAR"):
            year_of(table, (), tasks)
