"""`tests/counting.py` and one line in the registry are all that its kind and option have."""

import json

import pytest

from exist_ensemble import ExistError, load
from tests import counting

KEY = "members.keywords.sharpness"


def sureness(run):
    return load(run).predict("alpha", languages="en")[0].scores["task1"]["sexist"]


def test_a_kinds_own_option_is_used_saved_and_noticed(counted):
    sharp = sureness(run := counted())
    recipe = json.loads((run / "run.json").read_text())["parts"]["ensemble"]["recipe"]
    assert recipe["members"]["keywords"]["sharpness"] == 9
    with pytest.raises(ExistError, match=f"differs in '{KEY}'"):
        counted({KEY: 1})
    assert sureness(counted({KEY: 1}, overwrite=True)) < sharp
    counted({KEY: 1})
    assert len(counting.calls["fit"]) == 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({KEY: 0}, f"{KEY}: .* greater than 0"),
        ({"members.keywords.sharpnes": 1}, "Did you mean 'sharpness'"),
        ({KEY: 1, "members.keywords.backbone": "tf-idf"}, "unknown key 'sharpness'"),
        ({"members.keywords.kind": "countin"}, "Did you mean 'counting'"),
        ({"members.keywords.kind": "multi-task"}, "Give that kind to the task"),
    ],
)
def test_an_option_is_checked_by_its_kind(counted, overrides, message):
    with pytest.raises(ExistError, match=message):
        counted(overrides)


def test_a_kind_is_given_posts_in_training_and_in_prediction(counted):
    load(counted()).predict([{"id": "7", "text": "@ana alpha", "language": "en"}])
    [[post]], [data] = counting.calls["read"], counting.calls["prepare"]
    assert (post.id, post.text) == ("7", "@user alpha")
    assert (data.posts[1].id, data.posts[1].language) == ("000002", "es")
