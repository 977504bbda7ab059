import json
import shutil
from unittest.mock import Mock

import peft
import pytest
import torch
import yaml
from huggingface_hub import errors
from tokenizers import Tokenizer, processors
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedTokenizerFast,
)

from exist_ensemble import ExistError, load, train
from exist_ensemble.training.export import export
from tests.accelerator import fake_cards
from tests.conftest import contents
from tests.tiny import as_converted_from_tensorflow, keyword_rows, save_backbone

MEMBER = "task1/big/seed-1"
ROWS = keyword_rows(40, ["en"], seed=1)
BRIEF = {"training.max_steps": 1}
COMMIT = "a" * 40


def save_decoder(folder, model_type="llama", **saving):
    """Like most, it adds no special tokens and has none for padding."""
    core = Tokenizer.from_file(str(save_backbone(folder) / "tokenizer.json"))
    core.post_processor = processors.ByteLevel()
    shutil.rmtree(folder)
    special = {"eos_token": "[SEP]", "unk_token": "[UNK]", "chat_template": "{{ messages }}"}
    PreTrainedTokenizerFast(tokenizer_object=core, **special).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"vocab_size": core.get_vocab_size(), "intermediate_size": 64}
    config = AutoConfig.for_model(model_type, **sizes, bos_token_id=2, eos_token_id=2)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder, **saving)
    return folder


@pytest.fixture
def trained(english_file, tmp_path):
    def call(backbone, overrides=None, run="run"):
        values = {
            "members": {"big": {"backbone": str(backbone), "languages": "en", "lora": {"rank": 4}}},
            "tasks": {"task1": {}},
            "training": {"num_train_epochs": 8, "learning_rate": 0.01, "bf16": False},
        }
        (recipe := tmp_path / "a.yaml").write_text(yaml.safe_dump(values))
        return train(english_file, recipe=recipe, run=tmp_path / run, overrides=overrides)

    return call


def sexist(run, rows=ROWS):
    answers = load(run).predict([row[4] for row in rows], languages="en")
    return [each.scores["task1"]["sexist"] for each in answers]


@pytest.mark.parametrize("family", ["llama", "gpt2", "bert"])
def test_adapters_learn_and_peft_loads_them(trained, tmp_path, family):
    folder = tmp_path / "backbone"  # BERT's has no pooler, so the member must keep its own
    save_backbone(folder, masked=True) if family == "bert" else save_decoder(folder, family)
    scores = sexist(run := trained(folder))
    assert sum((s > 0.5) == (row[5] == "sexist") for s, row in zip(scores, ROWS, strict=True)) > 35
    files = [*(run / MEMBER).iterdir()]
    assert {file.suffix for file in files} == {".json", ".safetensors"}
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in files)
    size = (run / MEMBER / "adapter_model.safetensors").stat().st_size
    assert size < (folder / "model.safetensors").stat().st_size / 3

    tokenizer = AutoTokenizer.from_pretrained(run / MEMBER)
    base = AutoModelForSequenceClassification.from_pretrained(folder)
    model = peft.PeftModel.from_pretrained(base, run / MEMBER).eval()
    logits = model(tokenizer(ROWS[0][4], return_tensors="pt").input_ids).logits
    assert logits.softmax(1)[0, 1].item() == pytest.approx(scores[0], abs=1e-4)


def test_members_share_a_backbone_and_each_answers_as_it_would_alone(trained, tmp_path):
    decoder = save_decoder(tmp_path / "backbone")
    settings = BRIEF | {"tasks.task2": {}, "members.big.tasks": "task1", "trained_layers": 1}
    other = {"backbone": str(decoder), "languages": "en", "tasks": "task2", "lora": True}
    both = trained(decoder, settings | {"members.other": other}, "both")
    assert sexist(both) == sexist(trained(decoder, BRIEF | {"trained_layers": 1}))
    assert b"layers.0" not in (both / MEMBER / "adapter_model.safetensors").read_bytes()
    with pytest.raises(ExistError, match="lora, whose backbone is not in the run"):
        export(both, tmp_path / "out", None)


def test_a_checkpoint_holds_no_backbone_and_resumes_exactly(trained, tmp_path, monkeypatch):
    def stop(self, args, state, *_, **__):
        if state.epoch >= 2:
            raise KeyboardInterrupt

    decoder, settings = save_decoder(tmp_path / "backbone"), {"training.num_train_epochs": 3}
    with monkeypatch.context() as patch:
        patch.setattr("exist_ensemble.models.transformer.monitor.Monitor.on_epoch_begin", stop)
        with pytest.raises(KeyboardInterrupt):
            trained(decoder, settings)
    [checkpoint] = (tmp_path / "run").rglob("model.safetensors")
    assert b"embed_tokens" not in checkpoint.read_bytes()
    assert contents(trained(decoder, settings)) == contents(trained(decoder, settings, "unbroken"))


def test_a_card_trains_it_in_bf16(trained, tmp_path):
    decoder = save_decoder(tmp_path / "backbone")
    with fake_cards() as cards:
        on_card = sexist(run := trained(decoder, BRIEF | {"training.bf16": True}), ROWS[:3])
    assert ("cuda:0", torch.bfloat16) in {key[:2] for key in cards.products}
    assert on_card == pytest.approx(sexist(run, ROWS[:3]), abs=0.03)


def test_a_local_backbone_must_stay_as_it_was(trained, tmp_path):
    run = trained(backbone := save_backbone(tmp_path / "backbone"), BRIEF)
    save_backbone(backbone, layers=3)
    with pytest.raises(ExistError, match="is missing or has changed"):
        sexist(run)


def test_what_could_not_be_loaded_again_is_refused_before_training(trained, tmp_path):
    backbone = save_backbone(tmp_path / "backbone", masked=True)
    with pytest.raises(ExistError, match="has no safetensors"):
        trained(as_converted_from_tensorflow(backbone))
    assert not (tmp_path / "run").exists()


def edited(path, change):
    path.write_text(json.dumps(json.loads(path.read_text()) | change))


def test_a_hub_backbone_is_pinned_and_only_its_safetensors_are_read(trained, tmp_path, monkeypatch):
    def download(name, file, revision):
        """The Hub has moved on, and the cache has been emptied."""
        assert (name, revision) == ("org/model", COMMIT)
        fetched.append(file)
        if not (published / file).exists():
            raise errors.RemoteEntryNotFoundError("", response=Mock())
        return str(shutil.copy(published / file, snapshot))

    repo, fetched = tmp_path / "cache/models--org--model", []
    snapshot = save_decoder(repo / "snapshots" / COMMIT, max_shard_size="40KB")
    (repo / "refs").mkdir()
    (repo / "refs/main").write_text(COMMIT)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repo.parent))
    scores = sexist(run := trained("org/model", BRIEF))  # offline, as all tests are
    config = json.loads((run / MEMBER / "adapter_config.json").read_text())
    assert (config["base_model_name_or_path"], config["revision"]) == ("org/model", COMMIT)

    published = snapshot.rename(tmp_path / "published")
    monkeypatch.setattr("exist_ensemble.models.transformer.hub.hf_hub_download", download)
    snapshot.mkdir()
    assert sexist(run) == scores
    assert all(file.endswith((".safetensors", "config.json", "index.json")) for file in fetched)

    for file, change, message in [
        ("config.json", {"attn_implementation": "someone/kernel"}, "could run code"),
        ("model.safetensors.index.json", {"weight_map": {"w": "../w.bin"}}, "not safetensors"),
    ]:
        shutil.rmtree(snapshot)
        snapshot.mkdir()
        edited(published / file, change)
        with pytest.raises(ExistError, match=message):
            sexist(run)
    assert "../w.bin" not in fetched
