"""A run that is being replaced answers until the new one is whole, and keeps the user's files."""

from pathlib import Path

import pytest

from exist_ensemble import load
from tests import counting
from tests.conftest import contents

BEFORE = {"members.keywords.seeds": [1, 2]}
CHANGES = [
    {"members.keywords.seeds": [1, 3], "validation_share": 0.3},
    {"members.keywords.seeds": [1, 3, 4]},
    {"members.keywords.seeds": [1, 2, 3, 4]},
]
NOTES = [
    "notes.txt",
    "task1+task2/notes.txt",
    *(f"task1+task2/keywords/seed-{n}/a.txt" for n in "12"),
]


def visible(run):
    files = (path for path in run.rglob("*") if path.is_file() and path.name != "seconds.json")
    names = {str(path.relative_to(run)): path for path in files}
    return {name: path.read_bytes() for name, path in names.items() if name[0] != "."}


def interrupt_second_member(_):
    if counting.calls["fit"]:
        raise KeyboardInterrupt


@pytest.mark.parametrize("change", CHANGES)
def test_an_interrupted_replacement_leaves_the_old_run_and_then_resumes(counted, tmp_path, change):
    expected, run = visible(counted(change, run=tmp_path / "fresh")), counted(BEFORE)
    for name in NOTES:
        (run / name).write_text("mine")
    old, answers = visible(run), load(run).predict(["alpha bravo"])
    counting.calls.clear()
    counting.hooks["fit"] = interrupt_second_member
    with pytest.raises(KeyboardInterrupt):
        counted(change, overwrite=True)
    assert visible(run) == old
    assert load(run).predict(["alpha bravo"]) == answers

    counting.hooks.clear()
    counted(change, overwrite=True)
    assert len(counting.calls["fit"]) == 2
    assert visible(run) == expected | dict.fromkeys(NOTES, b"mine")
    assert not (run / ".next").exists()
    assert load(run).predict(["alpha bravo"]) == load(tmp_path / "fresh").predict(["alpha bravo"])


@pytest.mark.parametrize("stops", [1, 2])  # Ctrl-C, and a kill that lets nothing more happen
def test_a_stop_while_the_new_run_moves_in_loses_nothing(counted, tmp_path, monkeypatch, stops):
    fresh, run, move, moved = (
        counted(CHANGES[0], run=tmp_path / "a"),
        counted(BEFORE),
        Path.replace,
        [],
    )

    def stop(source, target):
        if ".ready" in source.parts and 3 < len(moved.append(source) or moved) <= 3 + stops:
            raise KeyboardInterrupt
        return move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", stop)
        with pytest.raises(KeyboardInterrupt):
            counted(CHANGES[0], overwrite=True)
    if stops == 1:
        assert visible(run) == visible(fresh)
    counting.calls.clear()
    assert visible(counted(CHANGES[0], overwrite=True)) == visible(fresh)
    assert not counting.calls["fit"]
    assert not (run / ".next").exists()


def test_it_needs_no_hard_links(counted, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    counted(BEFORE)
    changed, fresh = counted(CHANGES[1], overwrite=True), counted(CHANGES[1], run=tmp_path / "a")
    assert contents(changed) == contents(fresh)


def test_a_member_that_lost_a_file_is_trained_again_around_the_users(counted):
    run = counted(BEFORE)
    (run / NOTES[2]).write_text("mine")
    whole = visible(run)
    (run / NOTES[2]).with_name("weight.json").unlink()
    assert visible(counted(BEFORE)) == whole
