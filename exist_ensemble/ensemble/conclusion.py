"""What follows once a training's members are all there: fit what is left to fit, and score it."""

from itertools import takewhile
from statistics import mean

import numpy as np
from safetensors.numpy import load_file

from exist_ensemble.ensemble.folder import RunFolder
from exist_ensemble.ensemble.held_out import read_held_out
from exist_ensemble.ensemble.plan import Plan
from exist_ensemble.ensemble.tuning import estimate, fit_rules
from exist_ensemble.finegrained.corpus import Corpus
from exist_ensemble.finegrained.thresholds import best_thresholds
from exist_ensemble.members.member import PROBABILITIES_FILE, opening
from exist_ensemble.progress import log
from exist_ensemble.scoring.metrics import LABEL_SET_METRICS

_LOGGED = {"accuracy": "accuracy", "macro_f1": "macro-F1", "calibration_error": "calibration error"}


def conclude(plan: Plan, folder: RunFolder) -> dict[str, object]:
    """New values for fields of the plan's part."""
    if plan.corpus:
        return {"thresholds": _thresholds(plan, plan.corpus, folder)}
    # The recipe's vote may be a new one, which takes effect together with its rules.
    return {"recipe": plan.part.recipe, **_vote(plan, folder)}


def _vote(plan: Plan, folder: RunFolder) -> dict[str, object]:
    recipe = plan.part.recipe
    tasks = list(takewhile(folder.complete_tasks(plan.part).__contains__, recipe.tasks))
    if recipe.holdout == "own" or not tasks:
        return {"rules": {}, "validation": {}}
    held_out = read_held_out(
        folder.path, plan.part.members_of(tasks), [*map(plan.part.task, tasks)], plan.rows
    )
    validation = estimate(held_out, recipe.vote)
    for task, scores in validation.items():
        shown = (f"{words} {scores[key]:.3f}" for key, words in _LOGGED.items() if key in scores)
        log.info(f"{task}: the vote on {scores['rows']:,} held-out rows: {', '.join(shown)}.")
    return {"rules": fit_rules(held_out, recipe.vote), "validation": validation}


def _thresholds(plan: Plan, corpus: Corpus, folder: RunFolder) -> dict[str, float]:
    """Log a multi-label task's mean scores, and choose its thresholds if the recipe says to."""
    members = [lesson.member for lesson in plan.lessons]
    kept = [folder.validation(member) for member in members]
    scores = (f"{name} {mean(getattr(k, name) for k in kept):.3f}" for name in LABEL_SET_METRICS)
    log.info(f"{plan.name}: mean of the seeds on validation, at 0.5: {', '.join(scores)}.")
    if not plan.part.recipe.finegrained.tune_thresholds:
        return {}
    probabilities = []
    for member in members:
        with opening(path := folder.path / member.path):
            probabilities.append(load_file(path / PROBABILITIES_FILE)["probabilities"])
    gold = np.array(list(corpus.validation.values()))
    thresholds = best_thresholds(np.mean(probabilities, axis=0), gold)
    return dict(zip(corpus.labels, thresholds.tolist(), strict=True))
