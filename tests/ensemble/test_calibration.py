"""Fitting a vote, on simulated members whose right weights and calibration are known."""

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import f1_score

from exist_ensemble.ensemble.calibration import (
    estimate,
    fit_calibration,
    fit_rules,
    fit_threshold,
    fit_weights,
)
from exist_ensemble.ensemble.head import Head
from exist_ensemble.ensemble.held_out import HeldOut
from exist_ensemble.ensemble.thresholds import best_thresholds
from exist_ensemble.ensemble.vote import calibrated
from exist_ensemble.recipe import Vote
from exist_ensemble.scoring.icm import icm
from exist_ensemble.scoring.metrics import calibration_error, overall
from exist_ensemble.tasks import LATER_TASKS, TASKS

EVERYTHING = Vote(method="weighted", calibrate=True, tune_thresholds=True)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def drawn(random, probabilities):
    return random.multinomial(1, probabilities).argmax(axis=1)


def held_out(gold, members):
    """From six-class members."""
    tasks = tuple(TASKS.values())
    said = {
        name: {
            str(voter): Head(tasks).for_task(task, member) for voter, member in enumerate(members)
        }
        for name, task in TASKS.items()
    }
    return HeldOut(np.full(len(gold), "en"), {"task1": np.sign(gold), "task2": gold}, said, tasks)


def test_the_weights_of_a_known_mixture_are_found(random):
    members = random.dirichlet(np.ones(5), (3, 20_000))
    gold = drawn(random, 0.7 * members[0] + 0.3 * members[1])
    assert fit_weights(members, gold) == pytest.approx([0.7, 0.3, 0], abs=0.04)


def test_a_known_overconfidence_is_undone(random):
    truth = random.dirichlet(np.ones(3), 20_000)
    said = calibrated(truth, 0.5, [0.6, 0, -0.6])
    temperature, biases = fit_calibration(said, drawn(random, truth))
    assert temperature == pytest.approx(2, abs=0.1)
    np.testing.assert_allclose(calibrated(said, temperature, biases), truth, atol=0.03)


def test_the_threshold_moves_to_where_the_classes_are_equally_likely(random):
    scores = random.random(50_000)
    assert fit_threshold(scores, drawn(random, np.c_[1 - scores**1.5, scores**1.5])) == (
        pytest.approx(0.5 ** (1 / 1.5), abs=0.02)
    )


def test_thresholds_lift_macro_f1_where_classes_are_rare(random):
    truth = random.dirichlet([8, 6, 1, 1, 1, 1], 4000)
    rows = held_out(drawn(random, truth), [truth])
    plain, tuned = (estimate(rows, Vote(method="mean", tune_thresholds=t)) for t in (False, True))
    assert tuned["task2"]["macro_f1"] > plain["task2"]["macro_f1"] + 0.02


def test_a_fixed_threshold_is_for_the_yes_or_no_task_alone(random):
    truth = random.dirichlet([8, 3, 1, 1, 1, 1], 1000)
    rows = held_out(drawn(random, truth), [truth])
    rules = fit_rules(rows, Vote(method="mean", threshold=0.4))
    assert (rows.answers(rules)["task1"].winners == (1 - truth[:, 0] > 0.4)).all()
    assert rules["task2"] == fit_rules(rows, Vote(method="mean"))["task2"]


def later_edition(name, gold, said):
    """Half of the rows are NO, and task 1 lets half of those through. `gold` is for the others."""
    no = np.eye(gold.shape[1])[0] if gold.ndim == 2 else 0
    task1 = np.repeat([0, 1], len(gold))
    passed = np.eye(2)[task1 | np.arange(len(task1)) % 2]
    return HeldOut(
        np.full(len(task1), "en"),
        {"task1": task1, name: np.concatenate([np.full_like(gold, no), gold])},
        {"task1": {"one": passed}, name: {"one": np.tile(said, (2, 1))}},
        [LATER_TASKS["task1"], LATER_TASKS[name]],
    )


def test_a_later_editions_intention_is_tuned_for_icm_and_not_macro_f1(random):
    truth = random.dirichlet([16, 4, 4], 3000)
    rows = later_edition("task2", drawn(random, truth) + 1, truth)
    rules = fit_rules(rows, Vote(method="mean", tune_thresholds=True))
    for_f1 = rules["task2"].model_copy(update={"thresholds": (*truth.mean(axis=0) ** 0.75,)})
    gold, one_hot = rows.gold["task2"], np.eye(4, dtype=bool)
    ours, other = (rows.answers(r)["task2"].winners for r in (rules, rules | {"task2": for_f1}))
    assert overall(gold, ours, range(4))["macro_f1"] < overall(gold, other, range(4))["macro_f1"]
    assert icm(one_hot[gold], one_hot[ours], True) > icm(one_hot[gold], one_hot[other], True)


def test_a_later_editions_categories_are_tuned_for_icm_and_not_f1(random):
    truth = random.beta(2, 4, (3000, 5))
    chosen = random.random(truth.shape) < truth
    truth, chosen = truth[chosen.any(axis=1)], chosen[chosen.any(axis=1)]
    rows = later_edition("task3", np.pad(chosen, [(0, 0), (1, 0)]).astype(int), truth)
    rules = fit_rules(rows, Vote(method="mean", tune_thresholds=True))
    for_f1 = rules["task3"].model_copy(update={"thresholds": (*best_thresholds(truth, chosen),)})
    ours, other = (
        icm(rows.gold["task3"] > 0, rows.answers(each)["task3"].winners > 0, nested=True)[0]
        for each in (rules, rules | {"task3": for_f1})
    )
    assert ours > other + 0.05


def test_the_estimate_never_scores_a_row_by_a_rule_that_was_fitted_to_it():
    """The member knows nothing, so calibration answers with the commoner class of its rows."""
    gold = np.arange(4) % 2
    rows = held_out(gold, [np.tile([0.5, 0.5, 0, 0, 0, 0], (4, 1))])
    vote = Vote(method="mean", calibrate=True)
    assert (rows.answers(fit_rules(rows, vote))["task1"].winners == gold).mean() == 0.5
    assert estimate(rows, vote)["task1"]["accuracy"] == 0


@pytest.mark.parametrize("gold", [[1], [0, 0], [0, 3]])
def test_a_handful_of_rows_leaves_the_vote_near_the_mean(random, gold):
    rows = held_out(np.array(gold), random.dirichlet(np.ones(6), (2, len(gold))))
    for rule in fit_rules(rows, EVERYTHING).values():
        assert 0.4 < rule.temperature < 2.5
        assert all(0.3 < w < 0.7 for weights in rule.weights.values() for w in weights.values())
    assert estimate(rows, EVERYTHING)["task2"]["rows"] == len(gold)


def test_calibration_error_agrees_with_scikit_learns_curve(random):
    confidence = random.random(3000)
    right = random.random(3000) < confidence**2
    observed, said = calibration_curve(right, confidence, n_bins=15)
    sizes, _ = np.histogram(confidence, np.linspace(0, 1, 16))
    expected = np.average(abs(observed - said), weights=sizes)
    assert calibration_error(confidence, right) == pytest.approx(expected)
    assert calibration_error(np.array([1.0, 1.0]), np.array([True, False])) == 0.5


def test_a_threshold_for_macro_f1_is_scikit_learns_best_and_favours_the_rare_class():
    random = np.random.default_rng(0)
    scores = random.beta(0.7, 3, 100_000)
    gold = (random.random(len(scores)) < scores).astype(np.intp)
    best = max(np.arange(0.3, 0.7, 0.02), key=lambda t: f1_score(gold, scores > t, average="macro"))
    assert fit_threshold(scores, gold, "macro_f1") == pytest.approx(best, abs=0.04)
    assert best < 0.42 < 0.47 < fit_threshold(scores, gold)
