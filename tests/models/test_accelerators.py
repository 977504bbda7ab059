"""Training and prediction down the CUDA and MPS branches, on `tests.accelerator`'s cards."""

import gc
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from exist_ensemble import ExistError, load, train
from exist_ensemble.errors import is_out_of_memory
from exist_ensemble.models.transformer import epochs, fitting
from exist_ensemble.models.transformer.devices import device_for
from exist_ensemble.recipe import load_recipe
from tests.accelerator import fake_cards
from tests.conftest import ONE_MEMBER, contents
from tests.tiny import keyword_rows

BRIEF = ONE_MEMBER | {"training.num_train_epochs": 2, "training.per_device_train_batch_size": 80}
ROWS = keyword_rows(20, ["en"], seed=1)
TEXTS = [row[4] for row in ROWS]


def scores(run):
    return [each.scores for each in load(run).predict(TEXTS, languages="en")]


def test_one_gpu_learns_and_predicts_in_bf16(english_file, recipe, tmp_path):
    whole = ONE_MEMBER | {"trained_layers": None, "training.learning_rate": 0.005}
    with fake_cards() as cards:
        train(english_file, recipe=recipe, run=tmp_path, overrides=whole)
        assert {key[:2] for key in cards.products} == {("cuda:0", torch.bfloat16)}
        assert cards.used == 0
        cards.products.clear()
        answers = load(tmp_path).predict(TEXTS, languages="en")
        assert {key[:2] for key in cards.products} == {("cuda:0", torch.bfloat16)}
    assert [answer.labels["task1"] for answer in answers] == [row[5] for row in ROWS]


def test_a_card_without_bf16_trains_and_predicts_in_fp16(english_file, recipe, tmp_path, caplog):
    whole = ONE_MEMBER | {"trained_layers": None, "training.learning_rate": 0.005}
    with fake_cards(major=7) as cards:
        train(english_file, recipe=recipe, run=tmp_path, overrides=whole)
        assert {key[:2] for key in cards.products} == {("cuda:0", torch.float16)}
        assert "diverged" not in caplog.text
        assert "tf32" not in {key[2] for key in cards.products}
        cards.products.clear()
        on_card = scores(tmp_path)
        assert {key[:2] for key in cards.products} == {("cuda:0", torch.float16)}
    for half, full in zip(on_card, scores(tmp_path), strict=True):
        assert half["task1"] == pytest.approx(full["task1"], abs=0.02)


def test_each_training_has_its_own_tf32_setting(english_file, recipe, tmp_path):
    with fake_cards() as cards:
        for turn, tf32 in enumerate([True, False, True]):
            cards.products.clear()
            settings = BRIEF | {"training.tf32": tf32, "training.max_steps": 1}
            train(english_file, recipe=recipe, run=tmp_path / str(turn), overrides=settings)
            assert ("tf32" in {key[2] for key in cards.products}) == tf32


def test_a_member_that_overflows_fp16_is_trained_again_in_fp32(
    english_file, recipe, backbone, tmp_path, caplog
):
    weights = load_file(shutil.copytree(backbone, tmp_path / "wide") / "model.safetensors")
    weights["encoder.layer.1.output.dense.weight"] *= 1e6
    save_file(weights, tmp_path / "wide/model.safetensors")
    settings = BRIEF | {"backbones.en": tmp_path / "wide"}
    with fake_cards(major=7):
        run = train(english_file, recipe=recipe, run=tmp_path / "run", overrides=settings)
        assert "task1/en/seed-1 diverged in fp16, so it is trained again in fp32" in caplog.text
        settings |= {"training.bf16": False}
        full = train(english_file, recipe=recipe, run=tmp_path / "full", overrides=settings)
    assert contents(run) == contents(full)


def test_a_card_keeps_frozen_states_and_writes_checkpoints_only_by_the_clock(
    english_file, recipe, tmp_path, monkeypatch
):
    def padded(texts, padding):
        devices.add(texts[0].device.type)
        return pad(texts, padding)

    devices, saves, pad = set(), [], fitting.pad
    monkeypatch.setattr(fitting, "pad", padded)
    monkeypatch.setattr(epochs.BestEpoch, "on_save", lambda *_, **__: saves.append(1))
    with fake_cards():
        train(english_file, recipe=recipe, run=tmp_path / "short", overrides=BRIEF)
        assert (devices, saves) == ({"cuda"}, [])
        monkeypatch.setattr(epochs, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
        train(english_file, recipe=recipe, run=tmp_path / "long", overrides=BRIEF)
    assert saves == [1]


def test_members_that_do_not_all_fit_give_the_same_answers(english_file, recipe, tmp_path):
    three = BRIEF | {"tasks.task1.seeds": [1, 2, 3], "training.max_steps": 1}
    train(english_file, recipe=recipe, run=tmp_path, overrides=three)
    with fake_cards() as cards:
        expected = scores(tmp_path)
        gc.collect()
        assert cards.used == 0
        cards.memory = 0.6 * cards.peak
        assert scores(tmp_path) == expected
        cards.memory /= 4
        with pytest.raises(ExistError, match="too little memory to run task1/en/seed-1 on even"):
            scores(tmp_path)


def test_cublas_has_its_own_words_for_a_full_card():
    assert is_out_of_memory(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling"))


def test_a_member_too_large_to_train_gets_advice(english_file, recipe, tmp_path):
    with fake_cards() as cards:
        cards.memory = 10_000
        with pytest.raises(ExistError, match=r"too little memory to train .* Halve training"):
            train(english_file, recipe=recipe, run=tmp_path, overrides=BRIEF)


def test_mps_learns_soft_labels_in_fp32(tweets, joint_recipe, tmp_path):
    settings = {"soft_labels": True, "members.words": None, "training.max_steps": 1}
    asking = settings | {"members.encoder.training.use_mps_device": True}
    with fake_cards("mps") as cards:
        assert device_for(load_recipe(joint_recipe, settings)).type == "cpu"
        scores(train(tweets, recipe=joint_recipe, run=tmp_path, overrides=asking))
    assert {key[:2] for key in cards.products} == {("mps:0", torch.float32)}
    with fake_cards("cuda"):
        assert device_for(load_recipe(joint_recipe, asking)).type == "cuda"
