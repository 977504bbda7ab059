"""What fake cards cannot show. These tests need a real one, and are skipped without it."""

import gc

import pytest
import torch

from exist_ensemble import load, train
from exist_ensemble.models.transformer import epochs
from exist_ensemble.models.transformer.layers import FAMILIES
from tests.conftest import ONE_MEMBER, contents
from tests.tiny import keyword_rows, save_backbone

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

WHOLE = ONE_MEMBER | {"trained_layers": None, "training.learning_rate": 0.005}
REPEATABLE = {"training.full_determinism": True}
ROWS = keyword_rows(40, ["en"], seed=1)


def accuracy(run):
    answers = load(run).predict([row[4] for row in ROWS], languages="en")
    return sum(a.labels["task1"] == row[5] for a, row in zip(answers, ROWS, strict=True)) / len(
        ROWS
    )


@pytest.mark.parametrize("layers", [None, 1, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_member_learns(english_file, recipe, tmp_path, family, layers):
    backbone = save_backbone(tmp_path / "backbone", family)
    settings = {"backbones.en": backbone, "trained_layers": layers, "training.num_train_epochs": 10}
    run = train(english_file, recipe=recipe, run=tmp_path / "run", overrides=WHOLE | settings)
    assert accuracy(run) > 0.8


def test_it_learns_in_fp16_too(english_file, recipe, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    assert accuracy(train(english_file, recipe=recipe, run=tmp_path, overrides=WHOLE)) > 0.9
    assert "diverged" not in caplog.text


def test_a_training_gives_the_card_back(english_file, recipe, tmp_path):
    held = []
    for turn in range(3):
        train(english_file, recipe=recipe, run=tmp_path / f"{turn}", overrides=WHOLE)
        gc.collect()
        held.append(torch.cuda.memory_allocated())
    assert held[2] == held[1]


def test_workers_that_share_a_card_train_as_one_does(english_file, recipe, tmp_path, monkeypatch):
    def trained(workers):
        monkeypatch.setenv("EXIST_WORKERS", workers)
        settings = WHOLE | REPEATABLE | {"tasks.task1.seeds": [1, 2, 3]}
        return contents(
            train(english_file, recipe=recipe, run=tmp_path / workers, overrides=settings)
        )

    assert trained("3") == trained("2")


@pytest.mark.skipif(torch.cuda.device_count() > 1, reason="it stops a training in this process")
def test_a_resumed_member_equals_an_unbroken_one(english_file, recipe, tmp_path, monkeypatch):
    def stop(*arguments, **_):
        save(*arguments)
        raise KeyboardInterrupt

    save, options = epochs.BestEpoch.on_save, {"recipe": recipe, "overrides": WHOLE | REPEATABLE}
    monkeypatch.setattr(epochs, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    train(english_file, run=tmp_path / "unbroken", **options)
    with monkeypatch.context() as patch:
        patch.setattr(epochs.BestEpoch, "on_save", stop)
        with pytest.raises(KeyboardInterrupt):
            train(english_file, run=tmp_path / "resumed", **options)
    train(english_file, run=tmp_path / "resumed", **options)
    assert contents(tmp_path / "resumed") == contents(tmp_path / "unbroken")
