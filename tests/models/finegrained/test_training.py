import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers import pipeline

from exist_ensemble import ExistError, load, train
from exist_ensemble.models.finegrained import auxiliary
from exist_ensemble.models.transformer import adaptation, frozen
from exist_ensemble.run.manifest import read_manifest
from tests.conftest import COMMAND, contents, run_process
from tests.models.finegrained.conftest import COLUMNS, PLAIN, TASK, scores
from tests.tiny import MARKERS, account_rows, save_backbone, write_rows
from tests.training.test_launch import launch
from tests.training.test_resume import training_until

MEMBERS = "finegrained/en/*/*.*"


def flags(options):
    return [part for name, value in options.items() for part in (f"--{name}", value)]


def test_the_full_method_learns(fine_run, gold, tmp_path):
    result = scores(fine_run, gold, tmp_path)
    assert list(result) == ["instance_f1", "macro_f1", "micro_f1", "jaccard", "subset_accuracy"]
    assert min(result.values()) > 0.9


def test_the_run_holds_distinct_members_and_their_topics(fine_run):
    assert len({*contents(fine_run, "**/hierarchy.safetensors").values()}) == 2
    topics = json.loads((fine_run / "finegrained/en/seed-1/topics.json").read_text())
    assert len(topics) == 3
    assert {*MARKERS.values()} <= {word for words in topics for word in words}
    files = [path for path in fine_run.rglob("*") if path.is_file() and path.name != ".lock"]
    assert {path.suffix for path in files} == {".json", ".md", ".safetensors"}


def test_any_text_is_read_whole_and_gets_a_score_for_each_label(fine_run):
    text, labels = next(row for row in account_rows(20, seed=5) if "," in row[1])
    predictions = load(fine_run).predict([text, "nice. " * 99 + text, "😤", "x" * 999])
    assert sorted(predictions[0].labels["finegrained"]) == sorted(labels.split(","))
    assert "finegrained=[" in str(predictions[0])
    assert {*predictions[1].labels["finegrained"]} & {*labels.split(",")}
    assert all([*p.scores["finegrained"]] == [*MARKERS] and not p.notes for p in predictions)


@pytest.mark.parametrize("stream", ["contextual", "static", "sentence"])
def test_each_stream_learns_alone(accounts, gold, options, tmp_path, stream):
    names = ("contextual", "static", "sentence")
    alone = {f"{TASK}.hierarchy.{name}_stream": name == stream for name in names}
    overrides = PLAIN | alone | {"training.num_train_epochs": 12}
    run = train(accounts, run=tmp_path / "run", recipe=options["recipe"], overrides=overrides)
    assert scores(run, gold, tmp_path)["macro_f1"] > 0.8
    weights = load_file(run / "finegrained/en/seed-1/hierarchy.safetensors")
    modules = {name.split(".")[1] for name in weights if name.startswith("encoder")}
    assert modules == {"post", stream} - {"sentence"}


def test_glove_vectors_are_used_and_travel_with_the_run(accounts, options, tmp_path):
    """Only the file knows that `zulu` means `alpha`."""
    rows = dict(zip(MARKERS.values(), torch.eye(4).tolist(), strict=True)) | {"zulu": [1, 0, 0, 0]}
    glove = tmp_path / "glove.txt"
    glove.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in rows.items()))
    static = {"glove": glove, "contextual_stream": False, "sentence_stream": False}
    overrides = PLAIN | {f"{TASK}.hierarchy.{key}": value for key, value in static.items()}
    run = train(accounts, run=tmp_path / "run", recipe=options["recipe"], overrides=overrides)
    glove.unlink()
    [prediction] = load(run).predict(["Zulu the weather was. nice zulu this morning"])
    assert prediction.labels == {"finegrained": ["Pay gap"]}


@pytest.mark.parametrize(("model_type", "layers"), [("bert", 1), ("roberta", None)])
def test_the_heads_on_a_fine_tuned_transformer(
    accounts, gold, options, tmp_path, model_type, layers
):
    overrides = {
        "backbones.en": save_backbone(tmp_path / "backbone", model_type),
        "adaptation": None,
        "trained_layers": layers,
        "training.num_train_epochs": 14,
        "training.learning_rate": 0.005,
        f"{TASK}.hierarchy": None,
        f"{TASK}.tune_thresholds": True,
    }
    run = train(accounts, run=tmp_path / "run", overrides=overrides, **options)
    assert scores(run, gold, tmp_path)["macro_f1"] > 0.85

    text = "alpha was nice alpha. the bravo town bravo"
    members = [pipeline("text-classification", str(path)) for path in run.glob("finegrained/en/*")]
    answers = [answer for member in members for answer in member(text, top_k=None)]
    for label, score in load(run).predict([text])[0].scores["finegrained"].items():
        wanted = sum(answer["score"] for answer in answers if answer["label"] == label) / 2
        assert score == pytest.approx(wanted, abs=0.03)

    manifest = json.loads((run / "run.json").read_text())
    thresholds = manifest["parts"]["finegrained"]["rules"]["finegrained"]["thresholds"]
    thresholds[[*MARKERS].index("Gaslighting")] = 1e-9
    (run / "run.json").write_text(json.dumps(manifest))
    assert "Gaslighting" in load(run).predict([text])[0].labels["finegrained"]


def test_validation_labels_teach_only_on_retraining(accounts, options, tmp_path):
    """`golf` and its label are in the validation file alone."""
    rows = account_rows(60, seed=3)
    rows += [[text.replace("alpha", "golf"), "Other"] for text, ls in rows if ls == "Pay gap"] * 3
    validation = write_rows(tmp_path / "dev.tsv", rows, COLUMNS)

    def answer(retrain):
        overrides = PLAIN | {f"{TASK}.labels": [*MARKERS, "Other"], f"{TASK}.retrain": retrain}
        run = tmp_path / str(retrain)
        train(
            accounts, run=run, recipe=options["recipe"], overrides=overrides, validation=validation
        )
        return load(run).predict([rows[-1][0]])[0].labels["finegrained"]

    assert "Other" not in answer(retrain=False)
    assert "Other" in answer(retrain=True)


def test_an_ablation_computes_nothing_again(fine_run, accounts, options, tmp_path, monkeypatch):
    monkeypatch.setattr(frozen, "hidden_states", None)
    monkeypatch.setattr("exist_ensemble.models.finegrained.encoders.hidden_states", None)
    monkeypatch.setattr(adaptation, "_adapt", None)
    monkeypatch.setattr(auxiliary, "lda2vec", None)
    overrides = {f"{TASK}.seeds": [1], f"{TASK}.s_det.weight": 1}
    train(accounts, run=tmp_path, overrides=overrides, **options)
    weights = "finegrained/en/seed-1/hierarchy.safetensors"
    assert (tmp_path / weights).read_bytes() != (fine_run / weights).read_bytes()


def test_tuning_the_thresholds_keeps_the_members(fine_run, accounts, options, tmp_path):
    copy, tuned = shutil.copytree(fine_run, tmp_path / "copy"), {f"{TASK}.tune_thresholds": True}
    with pytest.raises(ExistError, match=r"tune_thresholds.*its vote, and keep its members"):
        train(accounts, run=copy, overrides=tuned, **options)
    train(accounts, run=copy, overrides=tuned, overwrite=True, **options)
    assert contents(copy, MEMBERS) == contents(fine_run, MEMBERS)
    assert len(read_manifest(copy).group_of("finegrained").rule("finegrained").thresholds) == 4


def test_a_killed_training_resumes_to_the_unbroken_result(
    fine_run, accounts, options, tmp_path, monkeypatch
):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "cache"))  # so all is computed anew
    command = [*COMMAND, "train", accounts, "--run", tmp_path / "run", *flags(options)]
    with training_until(command, "finegrained/en/seed-2 epoch 3/"):
        pass
    log = run_process(*command).stderr
    assert "Keeping 1 finished of 2 members" in log
    assert "seed-2: resuming after epoch" in log
    assert contents(tmp_path / "run", MEMBERS) == contents(fine_run, MEMBERS)


def test_two_processes_train_one_member_together(accounts, gold, options, tmp_path):
    settings = ("--set", f"{TASK}.seeds=[1]", "--set", "training.num_train_epochs=12")
    log = launch("train", accounts, "--run", tmp_path / "run", *flags(options), *settings)
    assert log.count("data-parallel") == 2
    assert scores(tmp_path / "run", gold, tmp_path)["macro_f1"] > 0.9


@pytest.mark.parametrize("missing", ["unlabelled", "negatives"])
def test_a_missing_file_is_named_before_training(accounts, options, tmp_path, missing):
    with pytest.raises(ExistError, match=f"needs the {missing} file.*{missing.upper()}=FILE"):
        train(accounts, run=tmp_path / "run", **(options | {missing: None}))
    with pytest.raises(ExistError, match="Cannot read absent"):
        train(accounts, run=tmp_path / "run", **(options | {missing: "absent.tsv"}))
    assert not (tmp_path / "run").exists()


def test_other_unlabelled_posts_are_other_data(fine_run, accounts, gold, options):
    with pytest.raises(ExistError, match="differs in 'the training data'"):
        train(accounts, run=fine_run, **(options | {"unlabelled": gold}))


@pytest.mark.parametrize("file", ["hierarchy.safetensors", "encoder/model.safetensors"])
def test_a_damaged_member_gets_one_message(fine_run, tmp_path, file):
    copy = shutil.copytree(fine_run, tmp_path / "copy")
    (copy / "finegrained/en/seed-2" / file).write_bytes(b"cut")
    with pytest.raises(ExistError, match="seed-2 is damaged"):
        load(copy).predict(["alpha"])


def test_the_report_shows_topics_and_label_counts(fine_run, gold, tmp_path, monkeypatch, command):
    monkeypatch.setattr("exist_ensemble.scoring.bootstrap.RESAMPLES", 20)
    assert (
        command("report", "--run", fine_run, "--gold", gold, "--out", tmp_path / "a.html")[0] == 0
    )
    page = (tmp_path / "a.html").read_text()
    assert all(words in page for words in ("top words of the topics", "2 labels", "Instance F1"))


def test_the_hierarchical_model_is_not_exported(fine_run, tmp_path, command):
    assert "cannot be exported" in command("export", "--run", fine_run, "--out", tmp_path)[2]
