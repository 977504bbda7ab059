import csv
import json
from dataclasses import replace
from zipfile import ZipFile

import pytest

from exist_ensemble import ExistError, Prediction, evaluate
from exist_ensemble.data.posts import Post
from exist_ensemble.submission.folder import Submission, year_of
from exist_ensemble.submission.table import Columns, check_table_path, write_table
from exist_ensemble.tasks import TASKS, Task
from tests.tiny import write_rows

POSTS = [Post("007", "", "en", ""), Post('=1+"1"', "", "es", "")]
LABELS = [("sexist", "objectification"), ("non-sexist", "non-sexist")]


def predictions(tasks=("task1", "task2")):
    for post, answers in zip(POSTS, LABELS, strict=True):
        labels = dict(zip(tasks, answers, strict=False))
        scores = {task: {"non-sexist": 0.25, "other": 0.75} for task in tasks}
        yield Prediction(language=post.language, labels=labels, scores=scores)


def submit(out, posts=POSTS, team="my-team", **options):
    tasks = list(TASKS.values())
    submission = Submission(out, team, year_of({post.test_case for post in posts}, tasks))
    submission.prepare(tasks)
    return submission.write(zip(posts, predictions(**options), strict=True), out)


def tabulate(path, answers, tasks=("task1",)):
    columns = Columns([Task(name, ("non-sexist", "other")) for name in tasks])
    return write_table(path, columns, zip(POSTS, answers, strict=True), path.parent)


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
    [path] = tabulate(tmp_path / "new" / name, predictions(), TASKS)
    assert [task["accuracy"] for task in evaluate(path, gold).values()] == [1, 1]


def test_the_json_lines_keys(tmp_path):
    [path] = tabulate(tmp_path / "a.jsonl", predictions(["task1"]))
    assert json.loads(path.read_text().splitlines()[0]) == {
        "id": "007",
        "language": "en",
        "task1": "sexist",
        "task1_scores": {"non-sexist": 0.25, "other": 0.75},
    }


def test_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    [path] = tabulate(tmp_path / "a.csv", predictions(["task1"]))
    header, _, second = csv.reader(path.read_text().splitlines())
    assert header == ["id", "language", "task1", "task1_scores.non-sexist", "task1_scores.other"]
    assert second == ['\'=1+"1"', "es", "non-sexist", "0.250000", "0.750000"]


def test_a_failed_prediction_leaves_the_earlier_file(tmp_path):
    def failing():
        yield next(predictions())
        raise ExistError("stopped")

    (tmp_path / "a.csv").write_text("earlier")
    with pytest.raises(ExistError, match="stopped"):
        tabulate(tmp_path / "a.csv", failing())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_an_output_that_cannot_work_is_refused(tmp_path, gold):
    with pytest.raises(ExistError, match="is the input file"):
        check_table_path(tmp_path / "." / gold.name, gold, 2)
    with pytest.raises(ExistError, match="add --team"):
        check_table_path(tmp_path / "folder", gold, 2)
