import json
import sys

import pytest
import yaml

import exist_ensemble
from exist_ensemble.errors import ExistError
from exist_ensemble.experiments.space import parse_space
from exist_ensemble.experiments.trials import Trial, next_values
from tests import counting
from tests.experiments.conftest import interrupt_at

RATE = "training.learning_rate"


@pytest.fixture
def tuning(counting_recipe, noisy_file, tmp_path):
    return "tune", noisy_file, "--recipe", counting_recipe, "--out", tmp_path / "best.yaml"


def test_the_best_recipe_trains_to_its_score_and_a_bad_trial_is_pruned(
    command, encoder_recipe, english_file, tmp_path, monkeypatch
):
    rates = iter([0.01, 0.003, 1e-9])
    monkeypatch.setattr(
        "exist_ensemble.experiments.tuning.next_values", lambda *_: {RATE: next(rates)}
    )
    out, epochs = tmp_path / "best.yaml", "training.num_train_epochs=4"
    arguments = "--search", f"{RATE}=1e-9..1e-2", "--trials", 3, "--set", epochs, "--json"
    status, printed, err = command(
        "tune", english_file, "--recipe", encoder_recipe, "--out", out, *arguments
    )
    assert status == 0, err
    outcome = json.loads(printed)
    assert [(t["state"], len(t["curve"])) for t in outcome["trials"][:2]] == [("complete", 4)] * 2
    assert outcome["trials"][2]["state"] == "pruned"
    assert len(outcome["trials"][2]["curve"]) < 3
    assert err.count("Computing the frozen layers") == 1
    assert "is optimistic" in err
    run = exist_ensemble.train(english_file, recipe=out, run=tmp_path / "run")
    recorded = json.loads((run / "run.json").read_text())["parts"]["ensemble"]["validation"]
    assert recorded["task1"]["macro_f1"] == pytest.approx(outcome["best"]["score"])
    assert outcome["best"]["score"] == max(trial["score"] for trial in outcome["trials"][:2]) > 0.9


def test_a_killed_search_goes_on_to_the_same_end_and_can_be_extended(command, as_json, tuning):
    search, fits = ("--search", f"{RATE}=1e-5..1e-2", "--trials"), counting.calls["fit"]
    unbroken = as_json(*tuning[:-1], tuning[-1].with_stem("other"), *search, 7)
    fits.clear()
    counting.hooks["fit"] = interrupt_at(2, fits)
    assert command(*tuning, *search, 6)[0] == 130
    counting.hooks.clear()
    assert as_json(*tuning, *search, 6)["trials"] == unbroken["trials"][:6]
    assert as_json(*tuning, *search, 7) == unbroken
    assert len(fits) == 7


def test_a_vote_is_tuned_on_one_training_and_each_combination_once(as_json, tuning):
    search = "--search", "vote.method=mean,majority", "vote.tune_thresholds=true,false"
    outcome = as_json(*tuning, *search, "--trials", 9, "--task", "task2")
    states = {tuple(trial["values"].values()): trial["state"] for trial in outcome["trials"]}
    assert states.pop(("majority", True)) == "failed"
    assert list(states.values()) == ["complete"] * 3
    assert len(counting.calls["fit"]) == 1
    assert outcome["metrics"] == {"task2": "macro_f1"}
    assert outcome["best"]["score"] == outcome["best"]["scores"]["task2"]["macro_f1"]
    best = yaml.safe_load(tuning[-1].read_text())["vote"]
    assert {f"vote.{key}": value for key, value in best.items()} == outcome["best"]["values"]


def test_another_score_is_another_search(as_json, tuning):
    for tasks in ([], ["--task", "task2"]):
        outcome = as_json(*tuning, "--search", f"{RATE}=1", *tasks)
        each = [outcome["best"]["scores"][task]["macro_f1"] for task in outcome["metrics"]]
        assert outcome["best"]["score"] == pytest.approx(sum(each) / len(each))


def test_trials_share_one_folder_of_preparation_which_is_then_deleted(command, tuning):
    search = "--search", "max_length=16,32", "--search", f"{RATE}=1,2", "--set", "holdout=own"
    status, out, _ = command(*tuning, *search)
    assert status == 0
    assert out.count("best") == 2
    folders = [data.work for data in counting.calls["prepare"]]
    assert (len(folders), len({*folders})) == (4, 1)
    assert not any(folder.parent.exists() for folder in folders)


def test_trials_that_all_failed_are_tried_again(refusal, as_json, tuning):
    def fail(_):
        raise ExistError("No such backbone.")

    counting.hooks["check"] = fail
    assert "Every trial failed. The first: No such" in refusal(*tuning, "--search", f"{RATE}=1,2")
    counting.hooks.clear()
    assert as_json(*tuning, "--search", f"{RATE}=1,2")["best"]["state"] == "complete"


@pytest.mark.parametrize("sign", [1, -1])
def test_later_trials_gather_at_the_optimum(sign):
    space, trials = parse_space(["x=0.0..1.0"]), []
    for number in range(25):
        values = next_values(space, trials, sign, seed=0)
        trials.append(Trial(number=number, values=values, score=-sign * abs(values["x"] - 0.8)))
    assert sum(abs(trial.score) < 0.15 for trial in trials[10:]) > 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["training.learning_rat=1,2"], "Did you mean 'learning_rate'"),
        (["training.per_device_train_batch_size=0..8"], "per_device_train_batch_size=0: "),
        (["validation_share=0.1,0.3"], "changes the held-out rows"),
        ([f"{RATE}=1,", "2"], "Put commas, and no spaces"),
        ([f"{RATE}=1,2", "--metric", "icm"], "task1 has no metric 'icm'"),
        ([f"{RATE}=1,2", "--trials", 0], "--trials should be 1 or more"),
    ],
)
def test_refusals_come_before_any_training(refusal, tuning, options, message):
    assert message in refusal(*tuning, "--search", *options)
    assert not counting.calls["fit"]


def test_a_users_own_recipe_is_not_lost(refusal, tuning, counting_recipe):
    tuning[-1].write_text("mine")
    assert "was not written here as a tuned recipe" in refusal(*tuning, "--search", f"{RATE}=1")
    assert "is an input" in refusal(*tuning[:-1], counting_recipe, "--search", f"{RATE}=1")
    assert "ends in '.yaml'" in refusal(*tuning[:-1], "best.json", "--search", f"{RATE}=1")
    assert tuning[-1].read_text() == "mine"


def test_a_missing_extra_is_named(refusal, tuning, monkeypatch):
    for name in ("tuning", "trials"):
        monkeypatch.delitem(sys.modules, f"exist_ensemble.experiments.{name}", raising=False)
        monkeypatch.delattr(f"exist_ensemble.experiments.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert "pip install 'exist-ensemble[tune]'" in refusal(*tuning, "--search", f"{RATE}=1")
