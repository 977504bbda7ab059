import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification

from exist_ensemble import ExistError, train
from exist_ensemble.models.transformer.backbone import fresh_classifier, open_backbone
from exist_ensemble.models.transformer.storage import load_model
from exist_ensemble.models.transformer.tokens import tokenise, tokeniser_of
from exist_ensemble.recipe import load_recipe
from exist_ensemble.run.members import build_members
from exist_ensemble.tasks import TASKS
from tests.conftest import ONE_MEMBER
from tests.tiny import POSITIONS, save_backbone


def opened(folder, recipe="paper", **overrides):
    recipe = load_recipe(recipe, {"backbones.en": folder, **overrides})
    return open_backbone(build_members(recipe, TASKS, ["en"])[0].spec, recipe)


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
def test_a_checkpoints_two_label_head_gives_way_to_a_seeded_one(tmp_path, family):
    backbone = opened(save_backbone(tmp_path, family, head=True))
    old = load_model(str(tmp_path))[0].state_dict()
    members = build_members(load_recipe("paper"), TASKS, ["en"])
    one, again, two = (
        fresh_classifier(backbone, members[index]).state_dict() for index in (0, 0, 1)
    )
    torch.testing.assert_close(one, again)
    for name in old:
        if name.startswith(f"{family}."):
            assert torch.equal(one[name], old[name])
        elif name.endswith("weight"):
            assert not torch.equal(one[name], old[name])
            assert not torch.equal(one[name], two[name])


@pytest.mark.parametrize(("family", "limit"), [("bert", POSITIONS), ("roberta", POSITIONS - 2)])
def test_a_long_text_is_cut_to_the_models_own_limit(tmp_path, family, limit):
    backbone = opened(save_backbone(tmp_path, family))
    texts = ["nice " * 999, "nice " * (limit - 2), "nice " * (limit - 1), ""]
    tokens, truncated = tokenise(tokeniser_of(backbone.tokenizer), texts)
    assert ([len(ids) for ids in tokens], truncated) == ([limit, limit, limit, 2], 2)
    assert load_model(str(tmp_path))[0](tokens[0][None]).logits.isfinite().all()


def test_a_member_reads_its_backbones_weights_once(english_file, recipe, tmp_path, monkeypatch):
    def counting(*arguments, **options):
        places.append(options.get("device_map", "cpu"))
        return load(*arguments, **options)

    places, load = [], AutoModelForSequenceClassification.from_pretrained
    monkeypatch.setattr(AutoModelForSequenceClassification, "from_pretrained", counting)
    train(
        english_file, recipe=recipe, run=tmp_path, overrides=ONE_MEMBER | {"training.max_steps": 1}
    )
    assert places == ["meta", "cpu"]


def test_max_length_only_lowers_the_limit(backbone):
    assert opened(backbone, max_length=10).tokenizer.model_max_length == 10
    assert opened(backbone, max_length=999).tokenizer.model_max_length == POSITIONS


def test_emoji_reach_the_model_in_a_form_it_knows(backbone):
    tokenizer = opened(backbone).tokenizer
    texts = ["nice🙄🙄🙄", "☀", "👍🏽 ❤️"]
    spelled = tokenizer(["nice face with rolling eyes", "☀"])["input_ids"]
    assert [ids.tolist() for ids in tokenise(tokeniser_of(tokenizer), texts[:2])[0]] == spelled
    for ids in tokenise(tokeniser_of(tokenizer), [*texts[:2], "👍 ❤️"])[0]:
        assert len(ids) > 2
        assert tokenizer.unk_token_id not in ids


def _drop_a_layer(folder):
    weights = load_file(folder / "model.safetensors")
    kept = {name: value.clone() for name, value in weights.items() if "layer.1" not in name}
    save_file(kept, folder / "model.safetensors")


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        _drop_a_layer,
        lambda folder: (folder / "model.safetensors").write_bytes(b"junk"),
        lambda folder: [path.unlink() for path in folder.glob("tokenizer*")],
    ],
)
def test_a_backbone_that_cannot_work_is_named_with_its_replacement(tmp_path, backbone, damage):
    folder = shutil.copytree(backbone, tmp_path / "broken")
    damage(folder)
    with pytest.raises(ExistError, match=r"broken.*--set backbones\.en="):
        opened(folder)


def test_freezing_an_unknown_architecture_is_refused(tmp_path):
    with pytest.raises(ExistError, match="--set trained_layers=null"):
        opened(save_backbone(tmp_path, "electra"), recipe="cpu")
