import re

import pytest
import torch
from safetensors.torch import load_file

from exist_ensemble import ExistError, train
from exist_ensemble.models.transformer import epochs
from tests.conftest import ONE_MEMBER, contents
from tests.tiny import keyword_rows, save_backbone, write_rows

OTHER_POSTS = keyword_rows(400, seed=9)
ADAPTED = ONE_MEMBER | {"adaptation.training": {"num_train_epochs": 6, "learning_rate": 0.01}}


@pytest.fixture
def unlabelled(tmp_path):
    return write_rows(tmp_path / "unlabelled.tsv", OTHER_POSTS)


@pytest.mark.parametrize("model_type", ["bert", "distilbert"])
def test_an_ensemble_stands_on_the_adapted_backbone(
    english_file, unlabelled, recipe, tmp_path, caplog, model_type
):
    backbone = save_backbone(tmp_path / "backbone", model_type, masked=True)
    overrides = ADAPTED | {"backbones.en": backbone}
    with caplog.at_level("INFO", "exist_ensemble"):
        run = train(
            english_file,
            run=tmp_path / "run",
            recipe=recipe,
            overrides=overrides,
            unlabelled=unlabelled,
        )
    texts = {row[4] for row in OTHER_POSTS if row[3] == "en" and len(row[4].split()) >= 7}
    assert f"to {len(texts)} unlabelled posts" in caplog.text
    losses = [float(loss) for loss in re.findall(r"adaptation epoch \S+ loss (\S+),", caplog.text)]
    assert losses[-1] < 0.8 * losses[0]
    name = f"{model_type}.embeddings.word_embeddings.weight"  # frozen in the member's own training
    before, after = (
        load_file(f / "model.safetensors")[name] for f in (backbone, run / "task1/en/seed-1")
    )
    assert not torch.equal(before, after)


def test_a_stopped_adaptation_resumes_to_the_unbroken_result(
    english_file, unlabelled, recipe, tmp_path, monkeypatch, caplog
):
    overrides = ADAPTED | {"backbones.en": save_backbone(tmp_path / "backbone", masked=True)}
    options = {"recipe": recipe, "overrides": overrides, "unlabelled": unlabelled}
    cache = "huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE"
    unbroken = train(english_file, run=tmp_path / "unbroken", **options)
    monkeypatch.setattr(cache, tmp_path / "cache")
    on_save = epochs.BestEpoch.on_save

    def stop(*args, **kwargs):
        on_save(*args, **kwargs)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(epochs.BestEpoch, "on_save", stop)
        with pytest.raises(KeyboardInterrupt):
            train(english_file, run=tmp_path / "run", **options)
    with caplog.at_level("INFO", "exist_ensemble"):
        assert contents(train(english_file, run=tmp_path / "run", **options)) == contents(unbroken)
    assert "adaptation: resuming after epoch 1" in caplog.text


def test_what_adaptation_lacks_is_named_before_training(english_file, unlabelled, recipe, tmp_path):
    options = {"run": tmp_path / "run", "recipe": recipe, "overrides": ADAPTED}
    with pytest.raises(ExistError, match="needs the unlabelled file"):
        train(english_file, **options)
    with pytest.raises(ExistError, match="not a masked-language model"):
        train(english_file, unlabelled=unlabelled, **options)
    assert not (tmp_path / "run").exists()


def test_a_batch_with_no_masked_token_has_a_loss(english_file, unlabelled, recipe, tmp_path):
    overrides = ONE_MEMBER | {"adaptation.mask_share": 1e-9, "training.max_steps": 1}
    overrides |= {"backbones.en": save_backbone(tmp_path / "backbone", masked=True)}
    options = {"recipe": recipe, "overrides": overrides, "unlabelled": unlabelled}
    run = train(english_file, run=tmp_path / "run", **options)
    weights = load_file(run / "task1/en/seed-1/model.safetensors")
    assert all(weight.isfinite().all() for weight in weights.values())
