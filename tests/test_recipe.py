import dataclasses

import pytest
from transformers import TrainingArguments

from exist_ensemble import ExistError
from exist_ensemble.recipe import BUNDLED, Recipe, Training, load_recipe


@pytest.mark.parametrize("name", ["paper", "cpu", "demo"])
def test_bundled_recipes_have_the_papers_shape(name):
    recipe = load_recipe(name)
    assert list(recipe.backbones) == ["en", "es"]
    assert [len(task.seeds) for task in recipe.tasks.values()] == [3, 1]
    assert recipe.validation_share == 0.2
    assert recipe.tasks["task1"].training.metric_for_best_model == "accuracy"


def test_paper_names_the_papers_models_and_fine_tunes_them_whole():
    recipe = load_recipe("paper")
    assert recipe.backbones == {
        "en": "socialmediaie/TRAC2020_ENG_B_bert-base-uncased",
        "es": "dccuchile/bert-base-spanish-wwm-cased",
    }
    assert recipe.trained_layers is None
    assert {task.training.num_train_epochs for task in recipe.tasks.values()} == {10}


def test_training_keys_are_the_trainers_own():
    names = {field.name for field in dataclasses.fields(TrainingArguments)}
    assert set(Training.model_fields) - names == {"use_mps_device"}  # which transformers 4 had


@pytest.mark.parametrize("name", BUNDLED)
def test_a_resolved_recipe_survives_json(name):
    recipe = load_recipe(name)
    assert Recipe.model_validate_json(recipe.model_dump_json()).model_dump() == recipe.model_dump()


def test_a_task_inherits_what_it_does_not_set(recipe):
    training = load_recipe(recipe).tasks["task2"].training
    assert (training.num_train_epochs, training.learning_rate) == (10, 0.01)


def test_a_shared_override_reaches_every_task_unless_it_is_overridden_too(recipe):
    def epochs(overrides):
        return [t.training.num_train_epochs for t in load_recipe(recipe, overrides).tasks.values()]

    assert epochs({"training.num_train_epochs": 1}) == [1, 1]
    both = {"tasks.task2.training.num_train_epochs": 2, "training.num_train_epochs": 1}
    assert epochs(both) == [1, 2]


def test_a_recipe_as_people_type_it(tmp_path):
    path = tmp_path / "mine.yml"
    text = (
        "# año\r\nbackbones: {en: x}\r\ntasks: {task1: {}}\r\ntraining: {learning_rate: 3e-5}\r\n"
    )
    path.write_bytes(text.encode("utf-8-sig"))
    assert load_recipe(path).tasks["task1"].training.learning_rate == 3e-5


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"training.learning_rat": 1}, "training: unknown key 'learning_rat'. Did you mean 'learn"),
        ({"trainng.max_steps": 1}, "Did you mean 'training'"),
        ({"tasks.task1.seed": 1}, "Did you mean 'seeds'"),
        ({"tasks.task3.seeds": [1]}, "unknown task 'task3'"),
        ({"tasks.task1": None}, "task2 is applied after task1"),
        ({"tasks.task1.seeds": [1, 1]}, "repeated seed"),
        ({"tasks.task1.seeds": []}, "tasks.task1.seeds"),
        ({"training.num_train_epochs": 0}, "num_train_epochs: .* greater than 0, found 0"),
        ({"training.learning_rate": "fast"}, "found 'fast'"),
        ({"training.learning_rate": float("nan")}, "finite"),
        ({"backbones.en/x": "y"}, "pattern"),
    ],
)
def test_a_bad_setting_is_named(overrides, message):
    with pytest.raises(ExistError, match=message):
        load_recipe("cpu", overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds none"),
        ("a: [", "not valid YAML"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        ("tasks: {task1: {}}", "backbones: Field required"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(ExistError, match=message):
        load_recipe(tmp_path / "bad.yaml")


def test_a_member_inherits_from_its_last_task_and_then_the_recipe(mixed_recipe):
    own = {"tasks.task2.seeds": [7], "tasks.task2.training.num_train_epochs": 9}
    found = {
        name: (m.tasks, m.seeds, m.options.trained_layers, m.training.num_train_epochs)
        for name, m in load_recipe(mixed_recipe, own).members.items()
    }
    assert found == {
        "both": (("task1", "task2"), (1, 2), 1, 9),
        "binary": (("task1",), (1,), None, 5),
        "categories": (("task2",), (7,), 1, 9),
    }


def test_a_shared_override_reaches_every_member_unless_it_is_overridden_too(mixed_recipe):
    overrides = {"members.both.trained_layers": 3, "trained_layers": 2, "training.learning_rate": 1}
    members = load_recipe(mixed_recipe, overrides).members.values()
    assert [(m.options.trained_layers, m.training.learning_rate) for m in members] == [
        (3, 1),
        (2, 1),
        (2, 1),
    ]


def test_without_task2_members_for_both_tasks_serve_task1(mixed_recipe):
    recipe = load_recipe(mixed_recipe, {"tasks.task2": None, "members.categories": None})
    assert [member.tasks for member in recipe.members.values()] == [("task1",)] * 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"members.both": None}, "no member answers task1 in 'es'"),
        ({"members.both.tasks": ["task"]}, "members.both.tasks: 'task'. Did you mean"),
        ({"members.both.backbones": "x"}, "Did you mean 'backbone'"),
        ({"members.both.languages": []}, "members.both.languages"),
        ({"members.a/b": {"backbone": "x", "languages": "en"}}, "pattern"),
        ({"members.en": {"backbone": "x", "languages": "en"}, "backbones.en": "x"}, "Rename"),
        ({"holdout": "own"}, "Set holdout to common"),
        ({"holdout": 1}, "2 to 20 folds; found 1"),
        ({"holdout": "folds"}, "2 to 20 folds; found 'folds'"),
        ({"vote.method": "majority"}, "has no threshold"),
        ({"vote": {"method": "majority", "threshold": 0.4, "tune_thresholds": False}}, "has no"),
        ({"vote.threshold": 1}, "threshold"),
        ({"tasks": {"finegrained": {}}}, "members applies to task1 and task2"),
        ({"tasks.finegrained": {}}, "backbones: Field required"),
    ],
)
def test_a_bad_ensemble_is_named(mixed_recipe, overrides, message):
    with pytest.raises(ExistError, match=message):
        load_recipe(mixed_recipe, overrides)


def test_each_part_of_a_mixed_recipe_survives_json(mixed_recipe):
    whole = load_recipe(mixed_recipe, {"tasks.finegrained": {}, "backbones.en": "x"})
    for part in (whole.group("ensemble"), whole.group("finegrained")):
        assert Recipe.model_validate_json(part.model_dump_json()).model_dump() == part.model_dump()


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(ExistError, match="Did you mean 'paper'"):
        load_recipe("papr")


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        ("exist2025", ["task1", "task2", "task3"]),
        ("exist2025-large", ["task1", "task2", "task3"]),
        ("cpu", ["task1", "task2", "task3"]),
        ("edos-large", ["label_sexist", "label_category", "label_vector"]),
        ("edos", ["label_sexist", "label_category", "label_vector"]),
        ("finegrained", ["finegrained"]),
    ],
)
def test_only_an_editions_tasks_follow_the_datas_edition(name, tasks):
    assert list(load_recipe(name, edition=2024).tasks) == tasks


def test_the_callers_overrides_are_not_changed():
    member = {"backbone": "x", "languages": "en"}
    load_recipe("cpu", {"members.a": member, "members.a.seeds": [5]})
    assert "seeds" not in member


def test_a_recipe_extends_a_file_beside_it_which_extends_a_bundled_one(saved):
    saved("extends: edos\nmembers: {mpnet: {seeds: [4]}}\nmax_length: 9", "more/base.yaml")
    own = "members: {words: null}\ntasks: {label_vector: null}\ntraining: {max_steps: 2}"
    recipe = load_recipe(saved(f"extends: base.yaml\n{own}", "more/a.yaml"), {"max_length": 8})
    [member] = recipe.members.values()
    assert (member.seeds, member.training.max_steps, recipe.max_length) == ((4,), 2, 8)
    assert member.training.learning_rate == 1.2e-4
    assert recipe.definitions == dict([*load_recipe("edos-large").definitions.items()][:2])


def test_labels_replace_those_that_are_extended(saved):
    tasks = "{label_category: {labels: [a, b]}, label_vector: {labels: {a: [c], b: [d]}}}"
    recipe = load_recipe(saved(f"extends: edos\ntasks: {tasks}", "a.yaml"))
    assert recipe.definitions["label_vector"].classes == ("c", "d")


@pytest.mark.parametrize(
    ("base", "message"),
    [("a.yaml", "extends itself"), ("edoss", "Did you mean 'edos'"), ("[cpu]", "one name or file")],
)
def test_what_cannot_be_extended_is_named(saved, base, message):
    with pytest.raises(ExistError, match=message):
        load_recipe(saved(f"extends: {base}", "a.yaml"))
