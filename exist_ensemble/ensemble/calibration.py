"""Fit a vote's weights, calibration and thresholds to held-out rows, and score the result.

A few hundred rows say little, so each fit is drawn towards the plain mean of the members.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from exist_ensemble.ensemble.head import TINY
from exist_ensemble.ensemble.held_out import HeldOut
from exist_ensemble.ensemble.thresholds import best_thresholds
from exist_ensemble.ensemble.vote import Answers, Indices, Probabilities, Rule, calibrated
from exist_ensemble.recipe import Vote
from exist_ensemble.scoring.icm import icm
from exist_ensemble.scoring.metrics import LabelSets, calibration_error, of_label_sets, overall
from exist_ensemble.tasks import Task, is_ranked_by_icm

_FOLDS = 5  # of the held-out rows, each scored by rules that were fitted to the others
_ROWS_FOR_EQUAL_WEIGHT = 2  # imagined for each voter
_THRESHOLDS = np.linspace(0.3, 0.7, 41)
_THRESHOLD_BLUR = 0.1  # of probability, so that a lucky cluster of rows does not set the threshold
_RARITY_POWERS = np.linspace(0, 1, 5)
_COMMON_THRESHOLDS = np.linspace(0.2, 0.6, 9).round(2).tolist()


def fit_rules(held_out: HeldOut, vote: Vote) -> dict[str, Rule]:
    rules: dict[str, Rule] = {}
    for task in held_out.tasks:
        fit = _fit_label_sets if task.multi_label else _fit_choice
        rules[task.name] = fit(held_out, task, vote, rules)
    return rules


def cross_fitted(held_out: HeldOut, vote: Vote) -> dict[str, Answers]:
    """Each task's answers, where no row is answered by a rule that was fitted to it."""
    size, numbers = len(held_out), np.arange(len(held_out))
    every = {task.name: Answers.blank(task, size, len(task.labels)) for task in held_out.tasks}
    for rows in (numbers[fold::_FOLDS] for fold in range(min(_FOLDS, size))):
        rules = fit_rules(held_out[np.delete(numbers, rows)], vote)
        for name, answers in held_out[rows].answers(rules).items():
            every[name].winners[rows], every[name].scores[rows] = answers.winners, answers.scores
    return every


def estimate(held_out: HeldOut, vote: Vote) -> dict[str, dict[str, float]]:
    """On the rows that have a hard label."""
    every, scores = cross_fitted(held_out, vote), {}
    for task in held_out.tasks:
        gold, answers = held_out.gold[task.name], every[task.name]
        known = gold.any(axis=1) if task.multi_label else gold >= 0
        if not known.any():
            continue
        gold, winners = gold[known], answers.winners[known]
        if task.multi_label:
            own = of_label_sets(gold > 0, winners > 0)
        else:
            own = overall(gold, winners, range(len(task.labels)))
            own["calibration_error"] = calibration_error(answers.confidence[known], winners == gold)
        scores[task.name] = {**own, "rows": len(gold)}
    return scores


def _fit_choice(held_out: HeldOut, task: Task, vote: Vote, parents: Mapping[str, Rule]) -> Rule:
    # A child task's members are only ever right or wrong about the rows under its parent.
    classes = held_out.gold[task.name] - task.first_class
    rows = np.flatnonzero(classes >= 0)
    own, gold = held_out[rows], classes[rows]
    rule = Rule(majority=vote.method == "majority")
    if vote.method == "weighted":
        weights = {
            members.language: dict(
                zip(members.voters, fit_weights(members.probabilities, gold[at]), strict=True)
            )
            for at, members in own.by_language(task)
        }
        rule = rule.model_copy(update={"weights": weights})
    if vote.calibrate:
        temperature, biases = fit_calibration(own.vote(task, rule).scores, gold)
        rule = rule.model_copy(update={"temperature": temperature, "biases": biases})
    is_yes_or_no = not task.parent and len(task.classes) == 2
    if is_yes_or_no and vote.threshold:
        return rule.with_threshold(vote.threshold)
    if not (vote.tune_thresholds and len(gold)):
        return rule
    if not is_yes_or_no:
        candidates = _logit_adjustments(rule, gold, len(task.classes))
        return _best_ranked(candidates, held_out, task, parents)
    scores = own.vote(task, rule).scores[:, 1]
    return rule.with_threshold(fit_threshold(scores, gold, vote.threshold_metric))


def _fit_label_sets(held_out: HeldOut, task: Task, vote: Vote, parents: Mapping[str, Rule]) -> Rule:
    """Always the members' mean, of which only the thresholds are fitted."""
    classes, mean = held_out.gold[task.name][:, task.first_class :] > 0, Rule(majority=False)
    rows = np.flatnonzero(classes.any(axis=1))
    if not (vote.tune_thresholds and len(rows)):
        return mean
    if is_ranked_by_icm(task):
        common = ((each,) * len(task.classes) for each in _COMMON_THRESHOLDS)
        candidates = (Rule(majority=False, thresholds=each) for each in common)
        return _best_ranked(candidates, held_out, task, parents)
    thresholds = best_thresholds(held_out[rows].vote(task, mean).scores, classes[rows])
    return Rule(majority=False, thresholds=tuple(thresholds.tolist()))


def fit_weights(probabilities: Probabilities, gold: Indices) -> list[float]:
    """The mixture of the members that makes `gold` likeliest, by expectation-maximisation."""
    likelihoods = np.maximum(probabilities[:, np.arange(len(gold)), gold], TINY)
    weights = np.ones(len(likelihoods))
    for _ in range(200):
        weights = weights * (likelihoods / (weights @ likelihoods)).sum(axis=1)
        weights += _ROWS_FOR_EQUAL_WEIGHT
    return [float(weight) for weight in weights / weights.sum()]


def fit_calibration(scores: Probabilities, gold: Indices) -> tuple[float, tuple[float, ...]]:
    """The likeliest log temperature and biases, under a standard normal prior."""

    def loss(values: NDArray[np.float64]) -> float:
        right = calibrated(scores, np.exp(values[0]), values[1:])[np.arange(len(gold)), gold]
        return float(values @ values / 2 - np.log(np.maximum(right, TINY)).sum())

    start = np.zeros(1 + scores.shape[1])
    best = minimize(loss, start, method="L-BFGS-B", bounds=[(-5, 5)] * len(start)).x
    return float(np.exp(best[0])), tuple(best[1:].tolist())


def fit_threshold(scores: Probabilities, gold: Indices, metric: str = "accuracy") -> float:
    """The threshold on the second class's score with the highest blurred `metric`."""
    margins = (scores - _THRESHOLDS[:, None]) * (2 * gold - 1)
    right = (1 + np.tanh(margins / _THRESHOLD_BLUR)) / 2
    merit = right.sum(axis=1)
    if metric == "macro_f1":  # every error is one class's miss and the other's false alarm
        hits = 2 * right @ np.eye(2)[gold]
        merit = (hits / np.maximum(hits + (len(gold) - merit)[:, None], TINY)).mean(axis=1)
    return round(float(_THRESHOLDS[merit.argmax()]), 2)


def _logit_adjustments(rule: Rule, gold: Indices, classes: int) -> Iterator[Rule]:
    """Each class's threshold is a power of its frequency."""
    counts = np.bincount(gold, minlength=classes) + 1.0
    for weights in (counts**power for power in _RARITY_POWERS):
        yield rule.model_copy(update={"thresholds": (*(weights / weights.sum()).tolist(),)})


def _best_ranked(
    candidates: Iterable[Rule], held_out: HeldOut, task: Task, parents: Mapping[str, Rule]
) -> Rule:
    """By the metric that ranks the task: ICM from 2023, and otherwise macro-F1."""

    def as_sets(numbers: Indices) -> LabelSets:
        return numbers > 0 if task.multi_label else numbers[:, None] == np.arange(len(task.labels))

    known = as_sets(gold := held_out.gold[task.name]).any(axis=1)

    def merit(candidate: Rule) -> float:
        winners = held_out.answers({**parents, task.name: candidate})[task.name].winners[known]
        if is_ranked_by_icm(task):
            return icm(as_sets(gold[known]), as_sets(winners), nested=True)[0]
        return overall(gold[known], winners, range(len(task.labels)))["macro_f1"]

    return max(candidates, key=merit)
