"""Real processes, stopped and killed in the middle of a training."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from exist_ensemble import ExistError, load, train
from exist_ensemble.models.transformer import epochs, fitting, frozen
from tests.conftest import COMMAND, ONE_MEMBER, contents, run_process


@contextmanager
def training_until(command, line_start):
    """A training frozen just after it logs a line, and killed when the block ends."""
    with subprocess.Popen([*map(str, command)], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith(line_start) for line in process.stderr)
            process.send_signal(signal.SIGSTOP)
            yield
        finally:
            process.kill()


def test_a_killed_training_resumes_to_the_unbroken_result(run, train_file, recipe, tmp_path):
    command = [*COMMAND, "train", train_file, "--recipe", recipe, "--run", tmp_path]
    with (
        training_until(command, "task2/en/seed-1 epoch 3/"),
        pytest.raises(ExistError, match="Another training is writing"),
    ):
        train(train_file, recipe=recipe, run=tmp_path)
    with pytest.raises(ExistError, match="incomplete"):
        load(tmp_path)
    assert len(list(tmp_path.rglob("optimizer.pt"))) <= 2  # the last whole one, and the next

    log = run_process(*command).stderr

    assert "Keeping 3 finished of 8 members" in log
    assert "task2/en/seed-1: resuming after epoch" in log
    assert "task1/en/seed-1 epoch" not in log
    assert contents(tmp_path) == contents(run)  # weights, and every epoch's loss


@pytest.mark.parametrize(
    ("owner", "name", "call"),
    [
        (epochs.BestEpoch, "on_save", 1),  # the first checkpoint is on disk, but not marked whole
        (epochs.BestEpoch, "on_save", 9),  # the best epoch is already behind
        (fitting, "save_model", 1),
    ],
)
def test_full_fine_tuning_survives_a_stop_while_it_writes(
    english_file, recipe, tmp_path, monkeypatch, owner, name, call
):
    full = {"trained_layers": None, "training.num_train_epochs": 10, "training.learning_rate": 5e-3}
    options = {"recipe": recipe, "overrides": ONE_MEMBER | full}
    unbroken = train(english_file, run=tmp_path / "unbroken", **options)
    calls, original = [], getattr(owner, name)

    def stop(*args, **kwargs):
        calls.append(name)
        if len(calls) == call:
            for half_written in tmp_path.glob("broken/**/checkpoint-*/optimizer.pt"):
                half_written.write_bytes(b"half")
            raise KeyboardInterrupt
        original(*args, **kwargs)

    monkeypatch.setattr(owner, name, stop)
    with pytest.raises(KeyboardInterrupt):
        train(english_file, run=tmp_path / "broken", **options)
    assert not contents(tmp_path / "broken")
    assert contents(train(english_file, run=tmp_path / "broken", **options)) == contents(unbroken)


@pytest.mark.parametrize("stop_at", [1, 8])  # in the first epoch, and after the best one
@pytest.mark.parametrize("accumulated", [1, 2])
def test_a_training_resumes_within_an_epoch(
    english_file, recipe, tmp_path, monkeypatch, caplog, stop_at, accumulated
):
    settings = {"training.gradient_accumulation_steps": accumulated}
    options = {"recipe": recipe, "overrides": ONE_MEMBER | settings}
    unbroken = train(english_file, run=tmp_path / "unbroken", **options)
    on_save, steps = epochs.BestEpoch.on_save, []

    def stop(self, args, state, control, **_):
        on_save(self, args, state, control)
        steps.extend([state.global_step] * bool(state.epoch % 1))
        if len(steps) == stop_at:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(epochs, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(epochs, "_STEPS_BETWEEN_CLOCK_READINGS", 2)
        patch.setattr(epochs.BestEpoch, "on_save", stop)
        with pytest.raises(KeyboardInterrupt):
            train(english_file, run=tmp_path / "broken", **options)
    with caplog.at_level("INFO"):
        resumed = train(english_file, run=tmp_path / "broken", **options)
    assert f"resuming after step {steps[-1]}." in caplog.text
    assert contents(resumed, "**/*.safetensors") == contents(unbroken, "**/*.safetensors")
    assert losses(resumed) == pytest.approx(losses(unbroken), rel=1e-5)


def losses(run):
    history = json.loads((run / "task1/en/seed-1/validation.json").read_text())["history"]
    return [epoch["training_loss"] for epoch in history]


def test_frozen_layers_resume_after_their_last_whole_shard(
    english_file, recipe, tmp_path, monkeypatch
):
    options, states, sizes = {"recipe": recipe, "overrides": ONE_MEMBER}, frozen.hidden_states, []
    monkeypatch.setattr("exist_ensemble.models.transformer.shards._SHARD", 60)
    unbroken = train(english_file, run=tmp_path / "unbroken", **options)

    def stop(network, texts, *others):
        sizes.append(len(texts))
        if len(sizes) == 3:
            raise KeyboardInterrupt
        return states(network, texts, *others)

    monkeypatch.setattr(frozen, "hidden_states", stop)
    with pytest.raises(KeyboardInterrupt):
        train(english_file, run=tmp_path / "broken", **options)
    assert contents(train(english_file, run=tmp_path / "broken", **options)) == contents(unbroken)
    assert sizes == [60, 60, 60, 60, 20]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_file_is_deleted_while_it_is_mapped(english_file, recipe, tmp_path, monkeypatch):
    """Windows refuses that."""
    options, on_save = {"recipe": recipe, "overrides": ONE_MEMBER}, epochs.BestEpoch.on_save
    rmtree, deleted, mapped = shutil.rmtree, [], []

    def stop(*args, **kwargs):
        on_save(*args, **kwargs)
        raise KeyboardInterrupt

    def checked(path, **options):
        deleted.append(Path(path).name)
        mapped.extend([path] * (f"{path}/" in Path("/proc/self/maps").read_text()))
        rmtree(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(epochs.BestEpoch, "on_save", stop)
        with pytest.raises(KeyboardInterrupt):
            train(english_file, run=tmp_path / "stopped", **options)
    monkeypatch.setattr(shutil, "rmtree", checked)
    train(english_file, run=shutil.copytree(tmp_path / "stopped", tmp_path / "run"), **options)
    assert {"whole-10", ".work"} <= {*deleted}
    assert not mapped
