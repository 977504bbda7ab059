import json

import pytest

from exist_ensemble import ExistError
from exist_ensemble.data.files.answer_files import with_golds
from exist_ensemble.data.labels.columns import read_labels, read_scores
from exist_ensemble.data.posts import read_input
from exist_ensemble.tasks import LATER_TASKS
from tests.tiny import annotated_tweets, write_json

D, R, J = LATER_TASKS["task2"].classes
IDEOLOGY, _, OBJECT, *_ = LATER_TASKS["task3"].classes


def tweet(tmp_path, task2, task3=None):
    answers = {
        "labels_task1": ["NO" if each == "-" else "YES" for each in task2],
        "labels_task2": task2,
        "labels_task3": task3 or [["-"] if each == "-" else [OBJECT] for each in task2],
    }
    content = {"1": {"id_EXIST": "1", "lang": "en", "tweet": "a", **answers}}
    return read_input(write_json(tmp_path / "dev.json", content))


@pytest.mark.parametrize(
    ("answers", "golds"),
    [
        ([D, D, D, "-", "-", "-"], ["", "", ""]),
        ([D, D, "-", "-", "-", "-"], ["NO", "NO", "NO"]),
        ([R, D, D, D, "-", "-"], ["YES", D, OBJECT]),
        ([J, R, R, R, J, J], ["YES", J, OBJECT]),
        ([D, D, R, R, "UNKNOWN", "-"], ["YES", "", OBJECT]),
    ],
)
def test_hard_golds_follow_the_official_rules(tmp_path, answers, golds):
    table = tweet(tmp_path, answers)
    assert [read_labels(table, task)[0] for task in LATER_TASKS.values()] == golds


def test_soft_golds_are_shares_of_the_annotators_who_knew(tmp_path):
    categories = [[OBJECT, IDEOLOGY], [IDEOLOGY], ["UNKNOWN"], ["UNKNOWN"], [IDEOLOGY], ["-"]]
    table = tweet(tmp_path, [D, D, R, R, "UNKNOWN", "-"], categories)
    soft = [read_scores(table, task)[0] for task in LATER_TASKS.values()]
    assert soft == [[1 / 6, 5 / 6], [0.2, 0.4, 0.4, 0], [0.25, 0.75, 0, 0.25, 0, 0]]
    assert read_labels(table, LATER_TASKS["task3"]) == [IDEOLOGY]


@pytest.mark.parametrize(
    ("name", "key", "more", "year"),
    [
        ("a.json", "labels_task{}", {}, 2023),
        ("a.json", "labels_task{}", {"ethnicities_annotators": []}, 2024),
        ("EXIST2023_dev.json", "labels_task1_{}", {}, 2025),
        ("EXIST2023_test_clean.json", "unread{}", {}, 2023),
        ("test.json", "unread{}", {}, 2025),
    ],
)
def test_the_edition_is_recognised(tmp_path, name, key, more, year):
    content = {id_: each | more for id_, each in annotated_tweets(2, key=key).items()}
    assert read_input(write_json(tmp_path / name, content)).edition == year


def test_gold_files_label_the_posts_that_they_have_ids_for(tmp_path):
    posts = read_input(write_json(tmp_path / "posts.json", annotated_tweets(1, key="unread{}")))
    files = {
        "train_task1_gold_hard": {"000002": "YES"},
        "train_task1_gold_soft": {"000001": {"NO": 0.5, "YES": 0.5}, "000002": {"YES": 1}},
        "dev_task1_gold_hard": {"7": "NO"},
    }
    for name, values in files.items():
        rows = [{"test_case": "EXIST2024", "id": id_, "value": v} for id_, v in values.items()]
        write_json(tmp_path / f"{name}.json", rows)
    table = with_golds(posts, [tmp_path])
    assert read_labels(table, LATER_TASKS["task1"]) == ["", "YES"]
    assert read_scores(table, LATER_TASKS["task1"]) == [[0.5, 0.5], [0, 1]]
    with pytest.raises(ExistError, match="labels none of the ids"):
        with_golds(posts, [tmp_path / "dev_task1_gold_hard.json"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"1": {"tweet": "a"}, "1": {"tweet": "b"}}', "the key '1' twice"),
        ('[{"text": "a"}', "not valid JSON"),
        ('["a", "b"]', "a list of objects"),
        (f'[{{"text": "a", "x": {"[" * 99}{"]" * 99}}}]', "more than 100 levels"),
        ("[" * 100_000, "more than 100 levels"),
        (
            json.dumps([{"id_EXIST": "4", "labels_task1": ["SI"]}]),
            "id 4: unknown task1 answer 'SI'",
        ),
    ],
    ids=range(6),
)
def test_bad_json_is_named(tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(ExistError, match=message):
        read_input(tmp_path / "a.json")
