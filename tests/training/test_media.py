import json
from zipfile import ZipFile

import pytest
import yaml

from exist_ensemble import ExistError, evaluate, load, train
from tests.tiny import annotated_media, annotated_tweets, write_json

TASKS = ("task1", "task2", "task3")
WORDS = {
    "members": {"words": {"backbone": "tf-idf", "languages": ["en", "es"]}},
    "tasks": {"task1": {}, "task2": {}},
    "holdout": "common",
    "vote": {"method": "mean", "tune_thresholds": True},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    (folder / "words.yaml").write_text(yaml.safe_dump(WORDS))
    write_json(folder / "videos.json", annotated_media(60))
    write_json(folder / "dev.json", annotated_media(20, seed=1, first_id=1000))
    return folder


@pytest.fixture(scope="module")
def videos_run(folder):
    return train(folder / "videos.json", recipe=folder / "words.yaml", run=folder / "run")


def submit(command, run, file, out, *options):
    return command("predict", file, "--run", run, "--out", out, "--team", "us", *options)


@pytest.mark.parametrize(
    ("medium", "key", "more", "year", "start"),
    [
        ("videos", None, {}, 2025, ["task3_1", "task3_2", "task3_3"]),
        ("videos", None, {"sensorial": {"eeg": [1]}}, 2026, ["task3_1", "task3_2", "task3_3"]),
        ("memes", None, {}, 2025, ["task2_1", "task2_2", "task2_3"]),
        ("memes", "labels_task{1}", {}, 2024, ["task4", "task5", "task6"]),
    ],
)
def test_each_submission(command, videos_run, tmp_path, medium, key, more, year, start):
    items = annotated_media(20, medium, seed=1, key=key)
    file = write_json(tmp_path / "dev.json", {id_: each | more for id_, each in items.items()})
    assert submit(command, videos_run, file, tmp_path)[0] == 0
    with ZipFile(archive := tmp_path / f"exist{year}_us.zip") as zipped:
        names = [f"exist{year}_us/{s}_{kind}_us_1" for s in start for kind in ("hard", "soft")]
        assert zipped.namelist() == names
        first = json.loads(zipped.read(names[3]))[0]
    assert first["test_case"] == f"EXIST{min(year, 2025)}"
    assert [*first["value"]] == ["NO", "DIRECT", "JUDGEMENTAL"]
    scores = evaluate(archive, file, breakdown=True)
    assert min(scores[task]["icm_norm"] for task in TASKS) > 0.9
    assert [*scores["task2"]["by_class"]] == [*first["value"]]


def test_memes_and_videos_share_a_submission(command, videos_run, folder, tmp_path):
    memes = write_json(tmp_path / "memes.json", annotated_media(10, "memes"))
    for file in (memes, folder / "dev.json"):
        submit(command, videos_run, file, tmp_path, "--edition", 2026)
    with ZipFile(archive := tmp_path / "exist2026_us.zip") as zipped:
        assert len(zipped.namelist()) == 12
    gold = [{"test_case": "EXIST2025", "id": "1001", "value": "NO"}]
    gold = write_json(tmp_path / "EXIST2025_dev_task3_1_gold_hard.json", gold)
    files = (memes, folder / "dev.json", gold)
    assert [evaluate(archive, f, breakdown=True)["task1"]["rows"] for f in files] == [20, 40, 40]


def test_a_table_is_submitted_as_what_the_run_learned(command, videos_run, saved, tmp_path):
    submit(command, videos_run, saved("id,text\n1,alpha was nice\n"), tmp_path, "--edition", 2025)
    assert (tmp_path / "exist2025_us/task3_1_hard_us_1").exists()


def test_a_submission_that_no_edition_takes(command, videos_run, folder, tmp_path):
    tweets = write_json(tmp_path / "tweets.json", annotated_tweets(2))
    assert "no task2 with the labels" in submit(command, videos_run, tweets, tmp_path)[2]
    refusal = submit(command, videos_run, folder / "dev.json", tmp_path, "--edition", 2024)[2]
    assert "EXIST 2024 has no videos" in refusal


@pytest.mark.parametrize("soft", [False, True])
def test_extra_tweets_teach_reported_as_judgemental(folder, tmp_path, soft):
    tweets = annotated_tweets(60, seed=2)
    for tweet in tweets.values():
        tweet["tweet"] = tweet["tweet"].replace("alpha", "xylophone")  # a REPORTED keyword
    extra = {"extra.files": write_json(tmp_path / "tweets.json", tweets), "soft_labels": soft}
    options = {"recipe": folder / "words.yaml", "run": tmp_path / "run", "overrides": extra}
    [answer] = load(train(folder / "videos.json", **options)).predict("xylophone xylophone")
    assert answer.labels["task2"] == "JUDGEMENTAL"


def test_a_group_of_annotators_teaches_and_scores(command, folder, videos_run, tmp_path):
    options = ("--recipe", folder / "words.yaml", "--set", "soft_labels=true")
    yes, text = {}, "golf the weather was nice with friends golf"
    for gender in "FM":
        group = ("--annotators", f"gender={gender}", "--run", tmp_path / gender)
        assert command("train", folder / "videos.json", *options, *group)[0] == 0
        yes[gender] = load(tmp_path / gender).predict(text)[0].scores["task1"]["YES"]
    assert yes["F"] > 0.8
    assert yes["M"] == pytest.approx(0.5, abs=0.1)

    submit(command, videos_run, dev := folder / "dev.json", tmp_path)
    answers = tmp_path / "exist2025_us"
    out = command("evaluate", answers, "--gold", dev, "--annotators", "gender=M", "--json")[1]
    assert json.loads(out) == evaluate(answers, dev, annotators={"gender": "M"})
    women = evaluate(answers, dev, annotators={"gender": "F"}, breakdown=True)["task1"]
    men = evaluate(answers, dev, annotators={"gender": "M"}, breakdown=True)["task1"]
    # The two men split on every sexist video, which leaves it without a hard label.
    assert [each["by_class"]["YES"]["rows"] for each in (women, men)] == [20, 0]
    twice = command("evaluate", answers, "--gold", dev, *("--against", answers) * 2)
    assert (twice[0], "--against" in twice[2]) == (2, True)
    with pytest.raises(ExistError, match="golds of all the annotators"):
        evaluate(answers, answers, annotators={"gender": "F"})
