import json

import pytest
import yaml
from PIL import Image

from exist_ensemble import ExistError, evaluate, load, train
from tests.asking.conftest import completion
from tests.tiny import annotated_media, write_json


@pytest.fixture
def memes(ask, server, tmp_path):
    """Saves memes whose words say nothing, and describes them into the folder `described`."""
    Image.new("RGB", (2, 2)).save(tmp_path / "a.png")

    def save(name, described=True, **options):
        items, shown = annotated_media(30, "memes", **options), {}
        for id_, each in items.items():
            shown[f"the same words {id_}"] = each["text"]
            each |= {"text": f"the same words {id_}", "path_memes": "a.png"}
        server.reply = lambda text, _: completion(shown[text])
        file = write_json(tmp_path / f"{name}.json", items)
        assert not described or ask("describe", file, out=f"described/{name}.csv")[0]
        return file

    return save


@pytest.fixture
def recipe(tmp_path):
    values = {
        "edition": 2025,
        "members": {"words": {"backbone": "tf-idf", "languages": ["en", "es"]}},
        "tasks": {"task1": {}},
        "holdout": "common",
        "extra": {"descriptions": str(tmp_path / "described")},
        "augmentation": {},
    }
    (path := tmp_path / "a.yaml").write_text(yaml.safe_dump(values))
    return path


def test_a_saved_run_reads_descriptions_and_never_misses_one_silently(memes, recipe, tmp_path):
    run = train(memes("train"), recipe=recipe, run=tmp_path / "run")
    with pytest.raises(ExistError, match=r"has none for the id '10\d\d'"):
        load(run).predict(memes("test", described=False, seed=1, first_id=1000))
    test = memes("test", seed=1, first_id=1000)
    assert evaluate(load(run).predict(test), test)["task1"]["macro_f1"] > 0.9
    [alone] = load(run).predict("the same words")
    assert "by text alone" in alone.notes[0]
    with pytest.raises(ExistError, match="that of another text"):
        load(run).predict([{"id": "1001", "text": "other words"}])
    (tmp_path / "described" / "more.csv").write_text("id,text,description\nx,some words,\n")
    assert "by text alone" in load(run).predict([{"id": "x", "text": "some words"}])[0].notes[0]


def test_training_needs_every_row_and_notices_a_change(memes, recipe, tmp_path):
    file = memes("train")
    with pytest.raises(ExistError, match="has none for the id"):
        train(memes("other", described=False, first_id=1000), recipe=recipe, run=tmp_path / "run")
    train(file, recipe=recipe, run=tmp_path / "run")
    with pytest.raises(ExistError, match="the training data"):
        train(file, recipe=recipe, run=tmp_path / "run", overrides={"extra.descriptions": []})


def test_cross_validation_reads_them(memes, recipe, command):
    _, printed, _ = command("cross-validate", memes("train"), "--recipe", recipe, "--json")
    assert json.loads(printed)["task1"]["macro_f1"]["pooled"] > 0.9


def test_classify_reads_them(memes, ask, server, tmp_path):
    ask("classify", memes("train"), "--descriptions", tmp_path / "described")
    assert json.loads(server.bodies[-1]["messages"][-1]["content"]).keys() == {"post", "picture"}
