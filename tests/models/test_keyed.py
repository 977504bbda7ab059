import shutil

import numpy as np
import pytest
import yaml

from exist_ensemble import ExistError, evaluate, load, train
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.inference.files import predict_file
from exist_ensemble.training.correcting import correct_run
from tests.conftest import contents
from tests.tiny import KEYWORDS, annotated_media, write_json

BOTH = ["en", "es"]
WORDS = {"members.words": {"backbone": "tf-idf", "languages": BOTH}}


def silent_videos(folder, name, **options):
    """Only their embeddings, which are far from unit scale, show the keyword."""
    items, random = annotated_media(40, **options), np.random.default_rng(0)
    vectors = np.array([[w in each["text"] for w in KEYWORDS.values()] for each in items.values()])
    noisy = 1000 + 0.01 * (vectors + random.normal(0, 0.05, vectors.shape))
    np.savez(folder / f"{name}.npz", ids=[*items], vectors=np.c_[noisy, np.ones(len(noisy))])
    for id_, each in items.items():
        each["text"] = f"the same words {'abcdefg'[int(id_) % 7]} {'hijklmnopqr'[int(id_) % 11]}"
    return write_json(folder / f"{name}.json", items)


@pytest.fixture
def trained(tmp_path):
    member = {"backbone": "embeddings", "languages": BOTH}
    values = {"members": {"clip": member}, "tasks": {"task1": {}, "task2": {}}, "holdout": "common"}
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(values | {"vote": {"method": "weighted"}}))
    posts = silent_videos(tmp_path, "train")
    silent_videos(tmp_path, "test", seed=1, first_id=1000)

    def call(files=("train.npz", "test.npz"), more=None, file=posts, **options):
        overrides = {"members.clip.files": [tmp_path / name for name in files], **(more or {})}
        options = {"run": tmp_path / "run", "recipe": tmp_path / "a.yaml"} | options
        return train(file, overrides=overrides, **options)

    return call


def test_embeddings_teach_and_the_run_needs_no_file(trained, tmp_path):
    run = trained(more=WORDS | {"refit": True, "augmentation": {}})
    for file in tmp_path.glob("*.npz"):
        file.unlink()
    model = load(shutil.move(run, tmp_path / "moved"))
    scores = evaluate(model.predict(test := tmp_path / "test.json"), test)
    assert [scores[task]["macro_f1"] for task in ("task1", "task2", "task3")] == [1, 1, 1]


def test_test_items_are_added_without_training_the_others(trained, tmp_path):
    words = contents(run := trained(["train.npz"], WORDS), "*/words/*/*")
    with pytest.raises(ExistError, match=r"such as '10\d\d'.*members\.clip\.files"):
        load(run).predict(tmp_path / "test.json")
    with pytest.raises(ExistError, match="keep the other members"):
        trained(more=WORDS)
    assert len(load(trained(more=WORDS, overwrite=True)).predict(tmp_path / "test.json")) == 80
    assert contents(run, "*/words/*/*") == words
    np.savez(tmp_path / "test.npz", ids=["1001"], vectors=np.ones((1, 7)))
    with pytest.raises(ExistError, match="files_sha256"):
        trained(more=WORDS)


def test_a_text_alone_is_left_to_the_other_members(trained, tmp_path, caplog):
    with pytest.raises(ExistError, match="cannot answer a text alone"):
        load(trained()).predict("the same words")
    model = load(trained(more=WORDS, overwrite=True))
    alone = load(trained(more=WORDS | {"members.clip": None}, run=tmp_path / "words"))
    rows = [{"id": id_, "text": "the same words"} for id_ in ("1001", "1011", "")]
    assert [each.labels["task1"] for each in model.predict(rows)][:2] == ["NO", "YES"]
    assert model.predict(rows)[2].scores == alone.predict("the same words")[0].scores
    assert "answered without 'clip'" in caplog.text
    with pytest.raises(ExistError, match="id '1' was that of another text"):
        model.predict([{"id": "1", "text": "another post"}])


def test_what_it_cannot_do_is_refused_at_once(trained, tmp_path):
    with pytest.raises(ExistError, match=r"none for '1', '2', '3' and 77 more.*like '1001'"):
        trained(["test.npz"])
    with pytest.raises(ExistError, match="need an id column"):
        trained(more={"columns.id": ""})
    with pytest.raises(ExistError, match="unknown key 'files'"):
        trained(more={"members.clip.backbone": "tf-idf"})
    assert not (tmp_path / "run").exists()
    with pytest.raises(ExistError, match="reads numbers or descriptions by id"):
        correct_run(tmp_path / "test.json", trained(), tmp_path / "new", ReadOptions())


@pytest.mark.parametrize("tasks", [{}, {"tasks.task3": None, "edition": 2025}])
def test_probabilities_pass_through_as_they_are(trained, tmp_path, tasks):
    first = trained(more=tasks)
    for name in ("train", "test"):
        predict_file(tmp_path / f"{name}.json", first, tmp_path / f"{name}.csv", None)
    more = tasks | {"members.clip.backbone": "probabilities"}
    second = trained(["train.csv", "test.csv"], more, run=tmp_path / "second")
    ours, theirs = (load(run).predict(tmp_path / "test.json") for run in (first, second))
    for one, other in zip(ours, theirs, strict=True):
        assert one.labels["task2"] == other.labels["task2"]
        for task, scores in one.scores.items():
            assert other.scores[task] == pytest.approx(scores, abs=1e-3)
