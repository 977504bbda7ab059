import pytest

from exist_ensemble import ExistError
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.labels.columns import read_labels, read_scores
from exist_ensemble.data.posts import read_input
from exist_ensemble.tasks import tasks_on
from tests.tiny import write_json

D, J, OBJECT, IDEOLOGY = "DIRECT", "JUDGEMENTAL", "OBJECTIFICATION", "IDEOLOGICAL-INEQUALITY"
SIX = {
    "gender_annotators": [*"FFFMMM"],
    "age_annotators": ["18-22", "23-45", "46+"] * 2,
    "study_levels_annotators": ["Bachelor’s degree", *["Other"] * 5],
}


def item(key, task2, **more):
    """Those who say DIRECT see objectification, and the others ideology."""
    task1 = [{"-": "NO", "UNKNOWN": "UNKNOWN"}.get(each, "YES") for each in task2]
    task3 = [[{D: OBJECT, J: IDEOLOGY}.get(each, each)] for each in task2]
    labels = {key.format(n): each for n, each in enumerate([task1, task2, task3], start=1)}
    return {"lang": "en", "text": "a", **labels, **more}


def read(tmp_path, *items, **group):
    content = {str(n): {"id_EXIST": str(n), **each} for n, each in enumerate(items, start=1)}
    return read_input(write_json(tmp_path / "a.json", content), (), ReadOptions(annotators=group))


def golds(table, read=read_labels):
    return [read(table, task)[0] for task in tasks_on(table.medium).values()]


@pytest.mark.parametrize(
    ("answers", "wanted"),
    [
        ([D, D], ["YES", D, OBJECT]),
        ([D, "-", J], ["YES", "", ""]),
        ([D, J, J], ["YES", J, IDEOLOGY]),
        (["-", D, "-"], ["NO", "NO", "NO"]),
        (["UNKNOWN", D, "-"], ["", "", ""]),
        (["UNKNOWN", D], ["", "", ""]),
    ],
)
def test_a_videos_hard_gold_needs_two_annotators(tmp_path, answers, wanted):
    assert golds(read(tmp_path, item("labels_task3_{}", answers))) == wanted


def test_a_memes_gold_follows_the_tweets_rules_without_reported(tmp_path):
    table = read(tmp_path, item("labels_task2_{}", [D, D, J, J, "UNKNOWN", "-"]))
    assert golds(table) == ["YES", "", f"{IDEOLOGY},{OBJECT}"]
    assert golds(table, read_scores)[1] == [0.2, 0.4, 0.4]
    with pytest.raises(ExistError, match="unknown task2 answer 'REPORTED'"):
        read(tmp_path, item("labels_task2_{}", ["REPORTED"]))


def test_two_media_in_one_file_are_refused(tmp_path):
    with pytest.raises(ExistError, match="labels of memes and videos"):
        read(tmp_path, item("labels_task2_{}", [D]), item("labels_task3_{}", [D]))


@pytest.mark.parametrize(
    ("group", "hard", "yes"),
    [
        ({"gender": ["f"]}, ["YES", D, f"{IDEOLOGY},{OBJECT}"], 1),
        ({"gender": ["M"]}, ["NO", "NO", "NO"], 0),
        ({"gender": ["F", "M"]}, ["YES", "", OBJECT], 0.6),
        ({"age": ["18-22"]}, ["YES", J, IDEOLOGY], 1),
        ({"age": ["46+"]}, ["", "", ""], 0.5),
        ({"age": ["46+"], "gender": ["F"]}, ["YES", D, OBJECT], 1),
        ({"study_level": ["bachelor's degree"]}, ["YES", J, IDEOLOGY], 1),
    ],
)
def test_a_group_needs_its_share_of_the_votes(tmp_path, group, hard, yes):
    table = read(tmp_path, item("labels_task{}", [J, D, D, "UNKNOWN", "-", "-"], **SIX), **group)
    assert golds(table) == hard
    assert golds(table, read_scores)[0] == pytest.approx([1 - yes, yes])


def test_posts_that_the_group_never_saw_are_left_out(tmp_path):
    items = (item("labels_task3_{}", [D, "-"], gender_annotators=[*g]) for g in ("FF", "MF"))
    table = read(tmp_path, *items, gender=["M"])
    assert (table.ids(), golds(table)) == (["2"], ["YES", D, OBJECT])


@pytest.mark.parametrize(
    ("second", "group", "message"),
    [
        (SIX, {"sex": ["F"]}, "no trait 'sex'"),
        (SIX, {"gender": ["women"]}, "Expected one of 'F', 'M'"),
        (SIX, {"country": ["Spain"]}, "does not give its annotators' country"),
        (SIX, {"gender": ["M"], "study_level": ["Bachelor's degree"]}, "a wider group"),
        ({"gender_annotators": ["F"]}, {"gender": ["F"]}, "id 2: gender_annotators should list"),
    ],
)
def test_a_group_that_cannot_be_chosen(tmp_path, second, group, message):
    items = (item("labels_task{}", [D] * 6, **traits) for traits in (SIX, second))
    with pytest.raises(ExistError, match=message):
        read(tmp_path, *items, **group)


def test_a_file_without_answers_has_no_groups(train_file):
    with pytest.raises(ExistError, match="does not have each annotator's answers"):
        read_input(train_file, (), ReadOptions(annotators={"gender": ["F"]}))
