import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from exist_ensemble import ExistError, evaluate, load, train
from exist_ensemble.models.transformer import probe
from exist_ensemble.models.transformer.quantisation import save_int8
from exist_ensemble.recipe import load_recipe
from exist_ensemble.training.export import export
from tests.conftest import contents
from tests.tiny import annotated_media, save_backbone, write_json

MEMBER = "task1+task2+task3/mpnet/seed-1"
SETTINGS = {
    "members.words": None,
    "members.mpnet.layers": 1,
    "training.bf16": False,
    "max_length": 8,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a run of the bundled recipe, whose backbone is then deleted."""
    folder = tmp_path_factory.mktemp("probe")
    write_json(folder / "train.json", annotated_media(100))
    write_json(folder / "test.json", annotated_media(30, seed=1))
    overrides = SETTINGS | {"members.mpnet.backbone": save_backbone(folder / "backbone")}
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


def test_another_run_on_the_same_texts_does_not_encode_them(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(probe._Encoder, "vectors", None)
    overrides = SETTINGS | {"members.mpnet.backbone": save_backbone(tmp_path / "backbone")}
    run = train(folder / "train.json", recipe="videos", run=tmp_path / "run", overrides=overrides)
    assert contents(run) == contents(folder / "run")


def test_it_is_exported_unless_too_many_labels_change(folder, monkeypatch):
    def contrary(network, *more):
        network.weight.data *= -1
        network.bias.data *= -1
        save_int8(network, *more)

    with monkeypatch.context() as patch:
        patch.setattr("exist_ensemble.models.transformer.quantisation.save_int8", contrary)
        with pytest.raises(ExistError, match=r"int8 changes \d+% of task1's labels on these 60"):
            export(folder / "run", folder / "exported", folder / "test.json")
    assert not (folder / "exported").exists()
    agreement = export(folder / "run", folder / "exported", folder / "test.json")
    assert agreement["task1"]["mean_score_gap"] < 0.05
