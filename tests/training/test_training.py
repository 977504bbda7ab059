import json
import logging
import shutil
from unittest.mock import Mock

import pytest
import torch
from safetensors.torch import load_file

from exist_ensemble import ExistError, evaluate, load, train
from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.inference.files import predict_file
from exist_ensemble.models import kind_of
from exist_ensemble.models.transformer import frozen
from exist_ensemble.recipe import load_recipe
from exist_ensemble.training.job import Job
from exist_ensemble.training.plan import plan_group
from exist_ensemble.training.schedule import assign
from tests import counting
from tests.conftest import ONE_MEMBER, contents
from tests.tiny import HEADER, as_converted_from_tensorflow, keyword_rows, save_backbone, write_rows


def plan_of(file, recipe):
    return plan_group(Sources(file), recipe, list(recipe.tasks))


def scores(run, gold, tmp_path):
    [predictions] = predict_file(gold, run, tmp_path / "predictions.jsonl", team=None)
    return evaluate(predictions, gold)


def test_the_ensemble_learns_both_tasks(run, test_file, tmp_path):
    result = scores(run, test_file, tmp_path)
    assert result["task1"]["accuracy"] > 0.95
    assert result["task2"]["macro_f1"] > 0.9


def test_a_finished_run_holds_members_and_json_only(run):
    members = json.loads((run / "run.json").read_text())["members"]
    assert {m["path"]: m["validation"]["training_rows"] for m in members} == {
        **{f"task1/{language}/seed-{seed}": 160 for language in ("en", "es") for seed in (1, 2, 3)},
        "task2/en/seed-1": 80,
        "task2/es/seed-1": 80,
    }
    files = [path for path in run.rglob("*") if path.is_file() and path.name != ".lock"]
    assert {path.suffix for path in files} == {".json", ".md", ".safetensors"}
    assert not (run / ".work").exists()


def test_the_same_seed_gives_the_same_member_and_another_seed_another(
    run, train_file, recipe, tmp_path
):
    overrides = {"tasks.task1.seeds": [2]}
    train(train_file, recipe=recipe, run=tmp_path, tasks=["task1"], overrides=overrides)
    alone = (tmp_path / "task1/en/seed-2/model.safetensors").read_bytes()
    in_run = contents(run, "task1/en/*/model.safetensors")
    assert [weights == alone for weights in in_run.values()] == [False, True, False]
    assert len(set(in_run.values())) == 3


def test_the_best_epoch_is_kept_not_the_last(recipe, tmp_path):
    rows = keyword_rows(200, ["en"])
    for row in rows[::7]:  # wrong labels, so that the validation loss turns upwards
        row[5:] = ["non-sexist"] * 2 if row[5] == "sexist" else ["sexist", "objectification"]
    english_file = write_rows(tmp_path / "noisy.tsv", rows)

    def trained(epochs):
        steady = {"training.lr_scheduler_type": "constant", "training.num_train_epochs": epochs}
        run = train(
            english_file, recipe=recipe, run=tmp_path / str(epochs), overrides=ONE_MEMBER | steady
        )
        return run / "task1/en/seed-1"

    long = trained(12)
    validation = json.loads((long / "validation.json").read_text())
    best = max(epoch["accuracy"] for epoch in validation["history"])
    tied = [epoch for epoch in validation["history"] if epoch["accuracy"] == best]
    assert validation["epoch"] == min(tied, key=lambda epoch: epoch["loss"])["epoch"] < 12
    stopped_there = trained(validation["epoch"])
    assert contents(long, "*.safetensors") == contents(stopped_there, "*.safetensors")


def test_of_equally_accurate_epochs_the_one_with_the_lowest_loss_is_kept(run):
    kept = json.loads((run / "task1/en/seed-1/validation.json").read_text())
    tied = [epoch for epoch in kept["history"] if epoch["accuracy"] == kept["accuracy"]]
    assert kept["epoch"] > tied[0]["epoch"]
    assert kept["loss"] == min(epoch["loss"] for epoch in tied)


@pytest.mark.parametrize("layers", [None, 1])
def test_a_bin_checkpoint_with_transposed_weights(english_file, recipe, tmp_path, layers):
    folder = as_converted_from_tensorflow(save_backbone(tmp_path / "backbone"))
    overrides = ONE_MEMBER | {"backbones.en": folder, "trained_layers": layers}
    overrides |= {"training.learning_rate": 0.005, "training.num_train_epochs": 8}
    run = train(english_file, recipe=recipe, run=tmp_path / "run", overrides=overrides)
    assert scores(run, english_file, tmp_path)["task1"]["accuracy"] > 0.9


def test_label_smoothing_caps_the_scores(english_file, recipe, tmp_path):
    overrides = ONE_MEMBER | {"training.label_smoothing_factor": 0.4}
    overrides |= {"training.metric_for_best_model": None}
    run = train(english_file, recipe=recipe, run=tmp_path, overrides=overrides)
    said = load_file(run / "task1/en/seed-1/validation.safetensors")["probabilities"]
    assert said.max(dim=1).values.median() == pytest.approx(1 - 0.4 / 2, abs=0.05)


def test_the_other_training_settings_each_change_the_weights(english_file, recipe, tmp_path):
    def weights(name, **settings):
        settings = {f"training.{k}": v for k, v in ({"max_steps": 4} | settings).items()}
        run = train(
            english_file, recipe=recipe, run=tmp_path / name, overrides=ONE_MEMBER | settings
        )
        return (run / "task1/en/seed-1/model.safetensors").read_bytes()

    changes = {
        "gradient_accumulation_steps": 2,
        "lr_scheduler_type": "cosine",
        "warmup_steps": 3,
        "optim": "adafactor",
        "weight_decay": 0.1,
        "adam_beta1": 0.5,
        "adam_beta2": 0.5,
        "adam_epsilon": 1e-3,
        "max_grad_norm": 1e-3,
    }
    usual = weights("usual")
    assert [key for key, value in changes.items() if weights(key, **{key: value}) == usual] == []


def test_only_the_top_layers_change(run, backbone):
    before = load_file(backbone / "model.safetensors")
    after = load_file(run / "task1/en/seed-1/model.safetensors")
    for name in (name for name in before if name.endswith("weight")):
        is_frozen = name.startswith(("embeddings", "encoder.layer.0"))
        assert torch.equal(before[name], after[f"bert.{name}"]) == is_frozen, name


def test_members_on_the_same_frozen_layers_share_them(backbone, english_file, tmp_path, caplog):
    member = {"backbone": str(backbone), "languages": ["en"], "trained_layers": 1}
    members = {"one": member, "same": member | {"seeds": [2]}, "shorter": member | {"layers": 1}}
    overrides = {"members": members, "training.max_steps": 1}
    with caplog.at_level("INFO", logger="exist_ensemble"):
        train(english_file, recipe="student", run=tmp_path, overrides=overrides)
    # The shorter one freezes only its embeddings, which cost less to look up than to store.
    assert caplog.text.count("Computing the frozen layers") == 1


def test_task_by_task_equals_both_at_once_and_computes_frozen_layers_once(
    run, train_file, recipe, tmp_path, monkeypatch
):
    calls, compute = [], frozen.hidden_states
    monkeypatch.setattr(
        frozen, "hidden_states", lambda *a, **k: calls.append(a) or compute(*a, **k)
    )
    train(train_file, recipe=recipe, run=tmp_path, tasks=["task1"])
    assert list(load(tmp_path).predict(["alpha"])[0].labels) == ["task1"]
    assert not list(tmp_path.rglob("optimizer.pt"))
    train(train_file, recipe=recipe, run=tmp_path, tasks=["task2"])
    assert len(calls) == 2  # one a language
    assert contents(tmp_path) == contents(run)
    assert contents(tmp_path, "run.json") == contents(run, "run.json")


def test_the_paper_recipe_on_stand_ins(train_file, test_file, tmp_path):
    overrides = {
        "backbones.en": save_backbone(tmp_path / "trac", head=True),
        "backbones.es": save_backbone(tmp_path / "beto"),
        "training.learning_rate": 0.005,
    }
    run = train(train_file, recipe="paper", run=tmp_path / "run", overrides=overrides)
    result = scores(run, test_file, tmp_path)
    assert result["task1"]["accuracy"] > 0.95
    assert result["task2"]["macro_f1"] > 0.8
    name = "bert.embeddings.word_embeddings.weight"
    before = load_file(tmp_path / "trac/model.safetensors")[name]
    assert not torch.equal(before, load_file(run / "task1/en/seed-1/model.safetensors")[name])


def test_three_languages_two_members_and_three_architectures(recipe, tmp_path):
    languages = ("en", "es", "fr")
    overrides = {
        "backbones.es": save_backbone(tmp_path / "es", "electra"),
        "backbones.fr": save_backbone(tmp_path / "fr", "roberta"),
        "trained_layers": None,
        "tasks.task1.seeds": [4, 5],
        "training.learning_rate": 0.005,
        "save_dtype": "float16",
    }
    file = write_rows(tmp_path / "train.tsv", keyword_rows(200, languages))
    run = train(file, recipe=recipe, run=tmp_path / "run", tasks=["task1"], overrides=overrides)
    gold = write_rows(tmp_path / "gold.tsv", keyword_rows(40, languages, seed=1))
    assert scores(run, gold, tmp_path)["task1"]["accuracy"] > 0.95
    assert load(run).predict(["nous avons beaucoup aimé cette journée"])[0].language == "fr"


def test_a_language_without_rows_is_left_out(english_file, recipe, caplog):
    assert plan_of(english_file, load_recipe(recipe)).group.languages == ("en",)
    assert "no 'es' rows" in caplog.text


def two_shares(plan):
    jobs = [Job(kind_of(s.member.spec, plan.group.recipe), None, s, None) for s in plan.splits]
    return [[job.member for job in share] for share in assign(jobs, 2)]


def test_whole_members_are_shared_out_evenly(train_file, recipe):
    shares = two_shares(plan_of(train_file, load_recipe(recipe, {"training.num_train_epochs": 1})))
    tasks = [sorted(member.serves[-1] for member in share) for share in shares]
    assert tasks == [["task1", "task1", "task1", "task2"]] * 2


def test_a_deep_member_weighs_as_much_as_several_shallow_ones(train_file, backbone, tmp_path):
    deep = str(save_backbone(tmp_path, layers=6))
    members = {
        "words": {"backbone": "tf-idf", "languages": ["en", "es"]},
        "shallow": {"backbone": str(backbone), "languages": "en", "seeds": [1, 2]},
        "partly": {"backbone": deep, "languages": "en", "trained_layers": 1},
        "deep": {"backbone": deep, "languages": "en"},
    }
    settings = {"members": members, "members.student": None, "trained_layers": None}
    shares = two_shares(plan_of(train_file, load_recipe("student", settings)))
    names = [[m.spec.name for m in share if m.spec.name != "words"] for share in shares]
    assert names == [["deep"], ["shallow", "shallow", "partly"]]


def test_a_diverged_member_is_an_error(english_file, recipe, tmp_path):
    overrides = ONE_MEMBER | {"training.learning_rate": 1e30}
    with pytest.raises(ExistError, match="task1/en/seed-1: the loss became NaN"):
        train(english_file, recipe=recipe, run=tmp_path, overrides=overrides)
    assert not (tmp_path / "task1").exists()


@pytest.mark.parametrize("method", ["majority", "weighted"])
def test_members_that_predict_one_class_have_no_vote(
    english_file, recipe, backbone, tmp_path, caplog, method
):
    still = {"learning_rate": 0.01, "max_steps": 8, "max_grad_norm": 0, "weight_decay": 99}
    sound = {"words": {"backbone": "tf-idf", "languages": "en"}}
    blank = {"backbone": str(backbone), "languages": "en", "seeds": [1, 2], "training": still}
    shared = ONE_MEMBER | {"backbones": {}, "holdout": "common", "vote.method": method}

    def answers(name, members):
        overrides = shared | {"members": members}
        run = train(english_file, recipe=recipe, run=tmp_path / name, overrides=overrides)
        return load(run).predict([row[4] for row in keyword_rows(20, ["en"], seed=1)])

    assert answers("both", sound | {"blank": blank}) == answers("alone", sound)
    assert "task1/blank/seed-2 predicts one class for every validation row, and it" in caplog.text
    with caplog.at_level(logging.INFO):
        answers("both", sound | {"blank": blank})
    assert "Keeping 3 finished of 3 members" in caplog.text
    answers("nothing else", {"blank": blank})
    assert "no other member can take its place" in caplog.text


def test_a_validation_file_is_what_every_member_is_validated_on(counted, train_file, tmp_path):
    file = write_rows(tmp_path / "dev.tsv", keyword_rows(30, seed=7))
    counted({"holdout": "own", "members.keywords.seeds": [1, 2]}, validation=file)
    [data] = counting.calls["prepare"]
    for split in counting.calls["fit"]:
        assert {data.texts[row] for row in split.validation} == {
            row[4] for row in keyword_rows(30, seed=7)
        }
    with pytest.raises(ExistError, match=r"3 folds, so it has no use for .*dev\.tsv"):
        counted({"holdout": 3}, validation=file, run=tmp_path / "folds")


def test_only_frozen_embeddings_are_looked_up_and_not_stored(
    english_file, recipe, backbone, tmp_path
):
    overrides = {"backbones.es": None, "tasks.task1.seeds": [1], "trained_layers": 2}
    run = train(
        english_file, recipe=recipe, run=tmp_path / "run", tasks="task1", overrides=overrides
    )
    assert (run / ".work/ensemble").exists()
    assert not (run / ".work/ensemble/frozen").exists()
    name, after = "embeddings.word_embeddings.weight", run / "task1/en/seed-1/model.safetensors"
    before = load_file(backbone / "model.safetensors")[name]
    assert torch.equal(before, load_file(after)[f"bert.{name}"])
    assert scores(run, english_file, tmp_path)["task1"]["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("rows", "header", "options", "message"),
    [
        (keyword_rows(20), [*HEADER[:-1], "category"], {}, "no 'task2' column"),
        (keyword_rows(19), HEADER, {}, "'misogyny-non-sexual-violence' is too small .* found 1"),
        (keyword_rows(20, ["en", "fr"]), HEADER, {}, "line 3: the language 'fr'"),
        (keyword_rows(20) * 2, HEADER, {}, "line 42: duplicate id '000001'"),
        (keyword_rows(20), HEADER, {"tasks": ["task"]}, "no task 'task'. Did you mean"),
        (keyword_rows(20), HEADER, {"overrides": {"backbones.es": "/no/model"}}, "'/no/model'"),
    ],
)
def test_mistakes_are_found_before_anything_is_written(
    recipe, tmp_path, rows, header, options, message
):
    file = write_rows(tmp_path / "train.tsv", rows, header)
    with pytest.raises(ExistError, match=message):
        train(file, recipe=recipe, run=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_only_a_member_that_lost_a_file_is_trained_again(run, train_file, recipe, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    kept = copy / "task1/en/seed-1/model.safetensors"
    written = kept.stat().st_mtime_ns
    (copy / "task1/es/seed-2/config.json").unlink()
    train(train_file, recipe=recipe, run=copy)
    assert contents(copy) == contents(run)
    assert kept.stat().st_mtime_ns == written


def test_a_kind_is_checked_and_prepared_once_and_fits_each_member(counted):
    for _ in range(2):
        run = counted({"members.keywords.seeds": [1, 2, 3]})
    assert [len(counting.calls[step]) for step in ("check", "prepare", "fit")] == [1, 1, 3]
    entry = json.loads((run / "run.json").read_text())["members"][0]
    size = (run / entry["path"] / "weight.json").stat().st_size
    assert (entry["kind"], entry["files"]["weight.json"]["size"]) == ("counting", size)


@pytest.mark.parametrize("step", ["check", "prepare", "fit"])
def test_running_out_of_memory_says_what_to_change(counted, step):
    counting.hooks[step] = Mock(side_effect=torch.OutOfMemoryError("CUDA out of memory."))
    with pytest.raises(ExistError, match=r"Halve training\.per_device_train_batch_size"):
        counted()


@pytest.mark.parametrize("layers", [None, 2])
def test_modernbert_trains_its_top_layers(english_file, recipe, tmp_path, layers):
    backbone = save_backbone(tmp_path / "backbone", "modernbert", layers=3)
    members = {"modern": {"backbone": str(backbone), "languages": "en", "layers": layers}}
    overrides = ONE_MEMBER | {"backbones": {}, "members": members}
    run = train(english_file, recipe=recipe, run=tmp_path / "run", overrides=overrides)
    assert scores(run, english_file, tmp_path)["task1"]["accuracy"] > 0.95
