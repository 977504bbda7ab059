"""What a paper sets a score beside: the organisers' baseline, and the best published systems."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from exist_ensemble.markup import DASH
from exist_ensemble.scoring.aligned import AlignedLabels, Labels
from exist_ensemble.scoring.metrics import LABEL_SET_METRICS, METRIC_NAMES
from exist_ensemble.tasks import MEMES, TASKS, TWEETS, VIDEOS, Task, is_ranked_by_icm

Scores = Mapping[str, Mapping[str, float]]
"""By system and metric."""

_PUBLISHED_2021 = {
    "AI-UPV, the winner": {"task1": {"accuracy": 0.780}, "task2": {"macro_f1": 0.579}},
    "Davies et al.": {"task1": {"accuracy": 0.767}, "task2": {"macro_f1": 0.535}},
}
_BEST_ICM = {
    TWEETS: (2025, {"task1": 0.677, "task2": 0.499, "task3": 0.652}),
    MEMES: (2026, {"task1": 0.469, "task2": 0.371, "task3": 0.004}),
    VIDEOS: (2026, {"task1": 0.331}),
}


def majority_baseline(aligned: AlignedLabels) -> Scores:
    """As the organisers': the gold's most frequent label for every post, with a score of 1."""
    gold = aligned.gold
    label = (gold.hard if gold.hard.any() else gold.soft).sum(axis=0).argmax()
    hard = np.zeros_like(gold.hard)
    hard[:, label] = True
    constant = replace(aligned, predicted=Labels(hard, hard.astype(np.float64)))
    return {f"Majority class ({aligned.task.labels[label]})": constant.scores(np.arange(len(hard)))}


def published(task: Task, medium: str) -> Scores:
    """Each system's name says which set its score is from."""
    if task in TASKS.values():
        return {f"{name} (2021 test set)": own[task.name] for name, own in _PUBLISHED_2021.items()}
    year, best = _BEST_ICM[medium]
    if is_ranked_by_icm(task) and task.name in best:
        return {f"Best published (another set: {year} test {medium})": {"icm": best[task.name]}}
    return {}


def results_table(ours: Scores, baseline: Scores, others: Scores) -> tuple[str, list[list[str]]]:
    """A sentence for its caption, and its rows under a header. `others` are published systems."""
    metrics = [metric for metric in METRIC_NAMES if any(metric in own for own in ours.values())]
    if "icm" in metrics:  # the organisers give none of these, and a page has no room for them
        metrics = [m for m in metrics if m == "macro_f1" or m not in LABEL_SET_METRICS]
    others = {name: own for name, own in others.items() if own.keys() & metrics}
    rows = [
        [name, *(f"{own[metric]:z.3f}" if metric in own else DASH for metric in metrics)]
        for name, own in (*ours.items(), *baseline.items(), *others.items())
    ]
    note = "The majority baseline gives every post the most frequent label."
    if others:
        note += " A published score is from the set named, and is no measure of results on another."
    return note, [["System", *(METRIC_NAMES[metric] for metric in metrics)], *rows]
