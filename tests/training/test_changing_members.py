"""Adding, removing and changing members of a finished run."""

import json

import pytest
import yaml

from exist_ensemble import ExistError, load, train
from tests import counting
from tests.conftest import contents

WEIGHTED = {"vote.method": "weighted"}
TWO = WEIGHTED | {"members.other": {"backbone": "counting", "languages": "en"}}


def fitted():
    return [split.member.path.partition("/")[2] for split in counting.calls.pop("fit", ())]


def voters(run):
    rules = json.loads((run / "run.json").read_text())["parts"]["ensemble"]["rules"]
    return [voter.partition("/")[2] for voter in rules["task1"]["weights"]["en"]]


def test_a_new_member_or_seed_is_all_that_is_trained(counted, tmp_path):
    counted(WEIGHTED)
    fitted()
    run = counted(larger := TWO | {"members.keywords.seeds": [1, 2]})
    assert fitted() == ["keywords/seed-2", "other/seed-1"]
    assert contents(run, "**/*.json") == contents(counted(larger, run=tmp_path / "a"), "**/*.json")


def test_removing_one_needs_overwrite_and_fits_the_vote_again(counted):
    run = counted(TWO)
    fitted()
    with pytest.raises(
        ExistError, match=r"replace 'task1\+task2/other/seed-1', and keep the other"
    ):
        counted(WEIGHTED)
    assert voters(run) == ["keywords/seed-1", "other/seed-1"]
    counted(WEIGHTED, overwrite=True)
    assert (fitted(), voters(run)) == ([], ["keywords/seed-1"])
    assert not list(run.glob("*/other/*"))
    assert load(run).predict("alpha")[0].labels["task1"] == "sexist"


@pytest.mark.parametrize(
    ("before", "after"),
    [("en es es-en", "es es-en"), ("en-es", "es en-es"), ("en es", "es en"), ("es en-es", "en-es")],
)
def test_members_are_kept_whichever_language_is_named_first(counted, tmp_path, before, after):
    def trained(names, **options):
        members = {n: {"backbone": "counting", "languages": n.split("-")} for n in names.split()}
        values = {"members": members, "tasks": {"task1": {}}, "holdout": "common"}
        (recipe := tmp_path / "a.yaml").write_text(yaml.safe_dump(values, sort_keys=False))
        return counted(recipe=recipe, **options)

    trained(before)
    fitted()
    trained(after, overwrite=not {*before.split()} <= {*after.split()})
    assert fitted() == [f"{name}/seed-1" for name in after.split() if name not in before.split()]
    run = trained(after)
    assert (fitted(), load(run).predict("123")[0].language) == ([], before[:2])

    other = {"language_order": after[:2]}
    with pytest.raises(ExistError, match=r"differs in 'language_order'.*replace that run"):
        trained(after, overrides=other)
    run = trained(after, overrides=other, overwrite=True)
    assert load(run).predict("123")[0].language == after[:2]


@pytest.mark.parametrize(
    ("change", "trained"),
    [
        ({"members.other.training.learning_rate": 1}, ["other/seed-1"]),
        ({"members.other.normalisation.url": "link"}, ["other/seed-1"]),
        ({"training.learning_rate": 1}, ["keywords/seed-1", "other/seed-1"]),
        ({"validation_share": 0.3}, ["keywords/seed-1", "other/seed-1"]),
    ],
)
def test_a_change_retrains_the_members_that_it_reaches(counted, change, trained):
    counted(TWO)
    fitted()
    counted(TWO | change, overwrite=True)
    assert fitted() == trained


def test_an_unfinished_members_settings_may_change_without_overwrite(counted):
    def stop(split):
        if split.member.spec.name == "other":
            raise MemoryError

    counting.hooks["fit"] = stop
    with pytest.raises(ExistError, match="too little memory"):
        counted(TWO)
    counting.hooks.clear()
    run = counted(TWO | {"members.other.training.per_device_train_batch_size": 1})
    assert fitted() == voters(run) == ["keywords/seed-1", "other/seed-1"]


def test_a_changed_member_does_not_get_its_old_frozen_layers(english_file, recipe, tmp_path):
    options = {"recipe": recipe, "tasks": "task1", "overwrite": True}  # which leaves .work in place
    usual = {"backbones.es": None, "tasks.task1.seeds": [1], "training.max_steps": 2}
    train(english_file, run=tmp_path / "changed", overrides=usual, **options)
    changed, fresh = (
        train(english_file, run=tmp_path / name, overrides=usual | {"trained_layers": 2}, **options)
        for name in ("changed", "fresh")
    )
    assert contents(changed) == contents(fresh)
