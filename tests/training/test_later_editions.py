import json
from zipfile import ZipFile

import pytest

from exist_ensemble import ExistError, Prediction, evaluate, load, train
from exist_ensemble.data.posts import Post
from exist_ensemble.submission.folder import Submission
from exist_ensemble.tasks import LATER_TASKS
from tests.tiny import annotated_tweets, write_json

TASKS = ("task1", "task2", "task3")


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    return write_json(tmp_path_factory.mktemp("dev") / "EXIST2024.json", annotated_tweets(50, 1))


@pytest.mark.parametrize(
    ("year", "names"),
    [
        (2023, [f"{task}_us_2" for task in TASKS]),
        (2024, [f"{task}_{kind}_us_2" for task in TASKS for kind in ("hard", "soft")]),
        (2025, [f"task1_{n}_{kind}_us_2" for n in "123" for kind in ("hard", "soft")]),
    ],
)
def test_each_years_submission(command, later_run, dev, tmp_path, year, names):
    options = ("--team", "us", "--run-number", 2, *(("--edition", year) if year != 2024 else ()))
    assert command("predict", dev, "--run", later_run, "--out", tmp_path, *options)[0] == 0
    with ZipFile(archive := tmp_path / f"exist{year}_us.zip") as zipped:
        assert zipped.namelist() == [f"exist{year}_us/{name}" for name in names]
        first = json.loads(zipped.read(zipped.namelist()[0]))
    if year == 2023:
        assert first["000001"].keys() == {"hard_label", "soft_label"}
    else:
        assert first[0] == {"test_case": f"EXIST{year}", "id": "000001", "value": "NO"}
    scores = evaluate(archive, dev)
    assert min(scores[task]["icm_norm"] for task in TASKS) > 0.9
    assert scores["task1"]["cross_entropy"] < 0.6  # 0.33 at best, and 0.98 knowing nothing
    assert all("icm_soft" in scores[task] for task in TASKS)


def test_vote_shares_are_learned_and_the_hierarchy_holds(later_run):
    yes, no = load(later_run).predict([f"{w} the weather was nice {w}" for w in ("alpha", "zero")])
    assert yes.scores["task1"]["YES"] == pytest.approx(5 / 6, abs=0.1)
    assert {*yes.labels["task3"]} == {"IDEOLOGICAL-INEQUALITY", "OBJECTIFICATION"}
    assert no.labels == {"task1": "NO", "task2": "NO", "task3": ["NO"]}


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_table_scores_as_the_submission_does(command, later_run, dev, tmp_path, suffix):
    command("predict", dev, "--run", later_run, "--out", tmp_path, "--team", "us")
    command("predict", dev, "--run", later_run, "--out", tmp_path / f"a{suffix}")
    table, submitted = (evaluate(tmp_path / n, dev) for n in (f"a{suffix}", "exist2024_us"))
    assert all(table[task] == pytest.approx(submitted[task], abs=1e-3) for task in TASKS)


def test_run_numbers_share_a_folder(command, later_run, dev, tmp_path):
    for number in (1, 3):
        command(
            "predict",
            dev,
            "--run",
            later_run,
            "--out",
            tmp_path,
            "--team",
            "us",
            "--run-number",
            number,
        )
    assert len(list((tmp_path / "exist2024_us").iterdir())) == 12
    assert list(evaluate(tmp_path, dev, run_number=3)) == list(TASKS)
    with pytest.raises(ExistError, match="run_number"):
        evaluate(tmp_path, dev)


def test_the_papers_shape_learns_hard_labels_from_gold_files(recipe, dev, tmp_path):
    posts = write_json(tmp_path / "texts.json", annotated_tweets(150, key="unread{}"))
    for number in "123":
        answers = {id_: t[f"labels_task{number}"][0] for id_, t in annotated_tweets(150).items()}
        golds = {
            id_: {"hard_label": "NO" if "-" in each else each} for id_, each in answers.items()
        }
        write_json(tmp_path / f"task{number}_gold_hard.json", golds)
    options = {"recipe": recipe, "run": tmp_path / "run", "overrides": {"tasks.task1.seeds": [1]}}
    with pytest.raises(ExistError, match="--gold"):
        train(posts, **options)
    [prediction] = load(train(posts, gold=tmp_path, **options)).predict("golf was nice golf")
    wanted = ["YES", "JUDGEMENTAL", ["MISOGYNY-NON-SEXUAL-VIOLENCE"]]
    assert list(prediction.labels.values()) == wanted


def test_a_run_cannot_enter_an_edition_with_other_labels(command, run, dev, tmp_path):
    status, _, err = command("predict", dev, "--run", run, "--out", tmp_path, "--team", "us")
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "EXIST 2024 has no task1 with the labels 'non-sexist', 'sexist'" in err


@pytest.mark.parametrize(
    "scores", [{"YES": 1}, {"NO": 0.6, "YES": 0.6}, {"NO": float("nan"), "YES": 0}]
)
def test_an_invalid_submission_is_not_written(tmp_path, scores):
    answer = Prediction(language="en", labels={"task1": "NO"}, scores={"task1": scores})
    submission = Submission(tmp_path, "us", 2025, [LATER_TASKS["task1"]])
    with pytest.raises(ExistError, match="would refuse"):
        submission.write([(Post("1", "", "", ""), answer)], tmp_path)
    assert not list(tmp_path.iterdir())
