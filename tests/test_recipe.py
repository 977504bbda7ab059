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
    assert set(Training.model_fields) <= names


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


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(ExistError, match="Did you mean 'paper'"):
        load_recipe("papr")
