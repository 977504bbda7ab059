"""What fake cards cannot show. These tests need a real one, and are skipped without it."""

import gc

import pytest
import torch
from safetensors.torch import load_file

from exist_ensemble import load, train
from exist_ensemble.models.transformer import epochs, graphs
from exist_ensemble.models.transformer.layers import FAMILIES
from tests.conftest import ONE_MEMBER, contents
from tests.tiny import keyword_rows, save_backbone

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

BRIEF = ONE_MEMBER | {"training.num_train_epochs": 3, "training.per_device_train_batch_size": 24}
WHOLE = {"trained_layers": None, "training.learning_rate": 0.005}
ROWS = keyword_rows(20, ["en"], seed=1)


def assert_graphs_change_nothing(monkeypatch, folder, file, **options):
    def weights(name):
        (saved,) = train(file, run=folder / name, **options).glob("*/*/*/model.safetensors")
        return load_file(saved)

    def count(graph):
        replays.append(replay(graph))

    replay, replays = torch.cuda.CUDAGraph.replay, []
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", count)
    graphed = weights("graphed")
    assert replays
    monkeypatch.setattr(graphs.Recorder, "record", lambda _, work: work)
    torch.testing.assert_close(graphed, weights("launched"), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("layers", [None, 1])
@pytest.mark.parametrize("family", FAMILIES)
def test_graphs_train_as_single_kernels_do(
    english_file, recipe, tmp_path, monkeypatch, family, layers
):
    backbone = str(save_backbone(tmp_path / "backbone", family))
    settings = BRIEF | {"backbones.en": backbone, "trained_layers": layers}
    options = {"recipe": recipe, "overrides": settings | {"training.label_smoothing_factor": 0.1}}
    assert_graphs_change_nothing(monkeypatch, tmp_path, english_file, **options)


def test_graphs_learn_soft_labels_as_single_kernels_do(tweets, joint_recipe, tmp_path, monkeypatch):
    options = {"recipe": joint_recipe, "overrides": {"soft_labels": True, "members.words": None}}
    assert_graphs_change_nothing(monkeypatch, tmp_path, tweets, **options)


def test_a_member_learns_and_gives_the_card_back(english_file, recipe, tmp_path):
    held = []
    for turn in range(3):
        run = train(
            english_file, recipe=recipe, run=tmp_path / f"{turn}", overrides=ONE_MEMBER | WHOLE
        )
        gc.collect()
        held.append(torch.cuda.memory_allocated())
    assert held[2] == held[1]
    answers = load(run).predict([row[4] for row in ROWS], languages="en")
    assert [answer.labels["task1"] for answer in answers] == [row[5] for row in ROWS]


def test_a_resumed_member_equals_an_unbroken_one(english_file, recipe, tmp_path, monkeypatch):
    def stop(*arguments, **_):
        save(*arguments)
        raise KeyboardInterrupt

    save = epochs.BestEpoch.on_save
    monkeypatch.setattr(epochs, "_SECONDS_BEFORE_EPOCH_CHECKPOINT", {})
    options = {"recipe": recipe, "overrides": BRIEF | WHOLE | {"training.full_determinism": True}}
    train(english_file, run=tmp_path / "unbroken", **options)
    with monkeypatch.context() as patch:
        patch.setattr(epochs.BestEpoch, "on_save", stop)
        with pytest.raises(KeyboardInterrupt):
            train(english_file, run=tmp_path / "resumed", **options)
    train(english_file, run=tmp_path / "resumed", **options)
    assert contents(tmp_path / "resumed") == contents(tmp_path / "unbroken")
