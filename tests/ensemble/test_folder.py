import json
import shutil

import pytest

from exist_ensemble import ExistError, load, train
from tests.conftest import ONE_MEMBER, contents


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "copy")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_run_can_be_moved(run, copy):
    assert load(copy).predict(["alpha nice"]) == load(run).predict(["alpha nice"])
    assert all(str(run).encode() not in content for content in contents(run, "**/*.json").values())


def test_another_recipe_or_other_data_is_refused(run, copy, train_file, english_file, recipe):
    with pytest.raises(ExistError, match=r"differs in 'max_length'.*--overwrite"):
        train(train_file, recipe=recipe, run=copy, overrides={"max_length": 9})
    with pytest.raises(ExistError, match="differs in 'the training data'"):
        train(english_file, recipe=recipe, run=copy)
    assert contents(copy) == contents(run)


def test_overwrite_replaces_the_run_and_nothing_else(copy, english_file, recipe):
    (copy / "notes.txt").write_text("mine")
    train(english_file, recipe=recipe, run=copy, overrides=ONE_MEMBER, overwrite=True)
    assert list(contents(copy, "**/model.safetensors")) == ["task1/en/seed-1/model.safetensors"]
    assert (copy / "notes.txt").read_text() == "mine"


def test_overwrite_waits_until_the_new_backbones_load(run, copy, train_file, recipe):
    with pytest.raises(ExistError, match="Cannot load"):
        train(
            train_file, recipe=recipe, run=copy, overrides={"backbones.es": "/no"}, overwrite=True
        )
    assert contents(copy) == contents(run)


def test_someone_elses_folder_or_a_file_is_not_trained_into(train_file, recipe, tmp_path):
    (tmp_path / "task1").write_text("mine")
    with pytest.raises(ExistError, match="is not a run, and already holds 'task1'"):
        train(train_file, recipe=recipe, run=tmp_path, overwrite=True)
    for inside_a_file in (tmp_path / "task1", tmp_path / "task1" / "run"):
        with pytest.raises(ExistError, match=r"Cannot .*task1"):
            train(train_file, recipe=recipe, run=inside_a_file)
    assert (tmp_path / "task1").read_text() == "mine"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: (run / "run.json").unlink(), "is not a run"),
        (lambda run: (run / "run.json").write_text("{"), "run.json is damaged"),
        (lambda run: edit(run / "run.json", parts=3), "run.json is damaged: parts"),
        (lambda run: edit(run / "run.json", format_version=99, parts=3), "newer release"),
        (lambda run: edit(run / "run.json", tasks={"task2": "trained"}), "make train-task1"),
        (lambda run: shutil.rmtree(run / "task2/es"), "incomplete: it lacks 'task2/es/seed-1"),
        (
            lambda run: (run / "task1/en/seed-2/model.safetensors").write_bytes(b"cut"),
            "seed-2 is damaged",
        ),
        (
            lambda run: edit(run / "task1/en/seed-2/config.json", id2label={0: "a", 1: "b"}),
            "its labels are not",
        ),
    ],
)
def test_a_damaged_run_gets_one_message(copy, damage, message):
    damage(copy)
    with pytest.raises(ExistError, match=message):
        load(copy).predict(["alpha"], languages="en")


def test_a_task_still_in_training_is_left_out_with_a_warning(copy, caplog):
    edit(copy / "run.json", tasks={"task1": "trained", "task2": "training"})
    assert list(load(copy).predict(["alpha"])[0].labels) == ["task1"]
    assert "task2 is left out" in caplog.text
