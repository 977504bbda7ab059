import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from exist_ensemble import evaluate, load, train
from exist_ensemble.cache import cache_path
from exist_ensemble.models import probe
from exist_ensemble.recipe import load_recipe
from exist_ensemble.training.export import export
from tests.tiny import annotated_media, save_backbone, write_json

MEMBER = "task1+task2+task3/mpnet/seed-1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a run of the bundled recipe, whose backbone is then deleted."""
    folder = tmp_path_factory.mktemp("probe")
    write_json(folder / "train.json", annotated_media(100))
    write_json(folder / "test.json", annotated_media(30, seed=1))
    overrides = {"members.words": None, "members.mpnet.layers": 1, "training.bf16": False}
    overrides |= {"members.mpnet.backbone": save_backbone(folder / "backbone"), "max_length": 8}
    train(folder / "train.json", recipe="videos", run=folder / "run", overrides=overrides)
    shutil.rmtree(folder / "backbone")
    return folder


def test_a_probe_learns(folder):
    scores = evaluate(load(folder / "run").predict(test := folder / "test.json"), test)
    assert scores["task1"]["macro_f1"] > 0.85
    assert scores["task3"]["icm_norm"] > 0.6


def test_its_vector_is_the_mean_state_over_every_window(folder):
    saved, windows = folder / "run" / MEMBER, ["the weather was nice this morning", "alpha and"]
    tokenizer, model = AutoTokenizer.from_pretrained(saved), AutoModel.from_pretrained(saved)
    states = torch.cat([model(**tokenizer(w, return_tensors="pt"))[0][0] for w in windows])
    encoder = probe._Encoder(saved, load_recipe("videos", {"training.bf16": False}))
    found = encoder.vectors(encoder.tokeniser.tokenise([" ".join(windows), "echo"])[0])
    np.testing.assert_allclose(found[0], states.mean(0).detach(), atol=1e-5)


def test_only_training_adds_to_the_cache_and_a_damaged_one_is_passed_over(folder, monkeypatch):
    counts, computed = [], probe._Encoder._computed
    monkeypatch.setattr(
        probe._Encoder, "_computed", lambda own, texts: (counts.append(1), computed(own, texts))[1]
    )
    model = load(folder / "run")
    cached = model.predict(folder / "train.json")
    assert not counts
    model.predict("a new text")
    model.predict("a new text")
    assert len(counts) == 2
    for file in cache_path("vectors").parent.iterdir():
        file.write_text("damaged")
    for one, other in zip(cached, model.predict(folder / "train.json"), strict=True):
        assert other.scores["task1"] == pytest.approx(one.scores["task1"], abs=1e-3)


def test_it_is_exported(folder):
    agreement = export(folder / "run", folder / "exported", folder / "test.json")
    assert agreement["task1"]["mean_score_gap"] < 0.05
