import json
import os
import re
import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from exist_ensemble import ExistError, load, train
from exist_ensemble.cache import cache_path, once
from exist_ensemble.files import atomic_write
from tests import counting
from tests.conftest import ONE_MEMBER, contents, run_process


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "copy")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def replace_in(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def spoil(member, byte):
    content = (path := member / "model.safetensors").read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), byte))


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
        (lambda run: replace_in(run / "run.json", '"transformer"', '"next"'), "newer.*kind 'next'"),
        (lambda run: spoil(run / "task1/en/seed-1", b"\0"), "en/seed-1 is damaged: model.safe"),
        (lambda run: spoil(run / "task2/en/seed-1", b"\xff"), "task2/en/seed-1 is damaged"),
        (lambda run: edit(run / "run.json", tasks={"task2": "trained"}), "make train-task1"),
        (lambda run: shutil.rmtree(run / "task2/es"), "incomplete: it lacks 'task2/es/seed-1"),
        (
            lambda run: (run / "task1/en/seed-2/model.safetensors").write_bytes(b"cut"),
            "seed-2 is damaged",
        ),
        (
            lambda run: edit(run / "task1/en/seed-2/config.json", id2label={0: "a", 1: "b"}),
            "seed-2 is damaged: config.json is not as it was written",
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


@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o007, 0o660)])
def test_every_file_follows_the_umask(english_file, recipe, tmp_path, umask, mode):
    before = os.umask(umask)
    try:
        overrides = ONE_MEMBER | {"tasks.task2": {}, "training.max_steps": 1}
        train(english_file, recipe=recipe, run=tmp_path, tasks="task1", overrides=overrides)
    finally:
        os.umask(before)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len([path for path in files if path.suffix == ".safetensors"]) == 4
    assert {path.stat().st_mode & 0o777 for path in files} == {mode}


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), "too little memory"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "too little memory"),
        (KeyError("a library changed"), "Its files are intact"),
    ],
)
def test_only_damage_is_called_damage(counted, error, message):
    counting.hooks["load"] = Mock(side_effect=error)
    with pytest.raises(ExistError, match=message) as caught:
        load(counted()).predict("alpha")
    assert not re.search("is damaged|delete", str(caught.value))


def test_a_file_that_may_not_be_read_is_not_called_damaged(counted, monkeypatch):
    model = load(counted())
    monkeypatch.setattr(Path, "open", Mock(side_effect=PermissionError(13, "Permission denied")))
    with pytest.raises(ExistError, match=r"Cannot read .*seed-1/\S+: Permission denied"):
        model.predict("alpha", languages="en")


def test_the_next_writer_deletes_a_killed_ones_draft_and_no_live_one(tmp_path):
    killed = "with atomic_write(Path('a')) as draft: draft.mkdir(); os._exit(0)"
    imports = "import os; from pathlib import Path; from exist_ensemble.files import atomic_write"
    run_process(sys.executable, "-c", f"{imports}\n{killed}", cwd=tmp_path)
    assert list(tmp_path.glob(".draft-*/a"))
    with atomic_write(tmp_path / "b") as live:
        live.touch()
        with atomic_write(tmp_path / "c") as draft:
            draft.touch()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "c"]


def test_training_prunes_the_cache_of_what_was_used_longest_ago(counted, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "cache")
    entries = [once(cache_path("k", n), lambda d: d.write_bytes(bytes(1000))) for n in range(3)]
    for time, entry in enumerate(entries):
        os.utime(entry, (time, time))
    once(entries[0], None)
    monkeypatch.setenv("EXIST_CACHE_GB", "2.5e-6")
    counted()
    assert [entry.exists() for entry in entries] == [True, False, True]
