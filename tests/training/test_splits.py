from collections import Counter

import pytest

from exist_ensemble import ExistError
from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.recipe import load_recipe
from exist_ensemble.training.plan import plan_group
from tests.tiny import HEADER, keyword_rows, write_rows


def plan_of(file, recipe, overrides=None, tasks=("task1", "task2")):
    return plan_group(Sources(file), load_recipe(recipe, overrides), list(tasks))


def reposted(row):
    return [row[0], f"9{row[1]}", *row[2:4], f"@friend {row[4].upper()}! https://t.co/x", *row[5:]]


@pytest.mark.parametrize("holdout", ["own", "common", 4])
def test_no_member_trains_on_a_copy_of_a_held_out_text(mixed_recipe, tmp_path, holdout):
    rows = keyword_rows(100)
    file = write_rows(tmp_path / "train.tsv", [*rows, *map(reposted, rows)])
    for split in plan_of(file, mixed_recipe, {"holdout": holdout, "vote": {}}).splits:
        assert 0.1 < len(split.validation) / len({*split.training, *split.validation}) < 0.3
        assert {*split.validation} <= {*split.held_out}
        assert not {row % 200 for row in split.held_out} & {row % 200 for row in split.training}


def test_the_common_holdout_is_stratified_and_the_same_for_every_member(train_file, mixed_recipe):
    plan = plan_of(train_file, mixed_recipe, {"validation_share": 0.1})
    both, again, english, spanish = ({*split.held_out} for split in plan.splits)
    assert both == again == english | spanish
    sizes = Counter((plan.rows[n].language, plan.rows[n].labels["task2"]) for n in both)
    assert sorted(sizes.values())[-2:] == [10, 10]
    assert len(sizes) == 12
    assert len(both) == 40


def test_a_file_without_categories_says_how_to_train_task1_alone(mixed_recipe, tmp_path):
    file = write_rows(tmp_path / "train.tsv", [row[:-1] for row in keyword_rows(30)], HEADER[:-1])
    with pytest.raises(ExistError, match=r"no 'task2' column.*--set tasks\.task2=null"):
        plan_of(file, mixed_recipe, tasks=["task1"])
    without = {"tasks.task2": None, "members.categories": None}
    splits = plan_of(file, mixed_recipe, without, tasks=["task1"]).splits
    assert {split.member.head.classes for split in splits} == {("non-sexist", "sexist")}


def test_too_few_distinct_texts_are_refused(mixed_recipe, tmp_path):
    rows = [[*row[:4], "always the same", *row[5:]] for row in keyword_rows(30)]
    with pytest.raises(ExistError, match=r"too few distinct texts for task1\+task2/both/seed-1"):
        plan_of(write_rows(tmp_path / "train.tsv", rows), mixed_recipe)


@pytest.mark.parametrize("own_split", [False, True])
def test_extra_rows_are_trained_on_unless_they_are_test_or_training_texts(
    train_file, test_file, recipe, mixed_recipe, tmp_path, own_split
):
    fresh = keyword_rows(10, seed=5)
    copies = [reposted(keyword_rows(150, seed=1)[0]), reposted(keyword_rows(200)[1])]
    extra = write_rows(tmp_path / "extra.csv", [*fresh, *copies])
    recipe = recipe if own_split else mixed_recipe
    plain = plan_of(train_file, recipe)
    plan = plan_of(train_file, recipe, {"extra.files": extra, "extra.without": test_file})
    assert [row.text for row in plan.rows[400:]] == [row[4] for row in fresh]
    assert plan.group.differences(plain.group) == ["the training data"]
    for split, without in zip(plan.splits, plain.splits, strict=True):
        assert (split.validation, split.held_out) == (without.validation, without.held_out)
        assert min(split.training.keys() - without.training.keys()) >= 400


def test_extra_files_may_move_and_need_a_test_file_to_be_safe(train_file, recipe, tmp_path, caplog):
    here, there = (write_rows(tmp_path / f"{name}.tsv", keyword_rows(9, seed=5)) for name in "ab")
    parts = [plan_of(train_file, recipe, {"extra.files": [file]}).group for file in (here, there)]
    assert parts[0].differences(parts[1]) == []
    assert "may hold test texts" in caplog.text
