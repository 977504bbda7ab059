"""What a language's members share before any is trained, and what follows once all of them are."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np
from safetensors.numpy import load_file

from exist_ensemble.ensemble.folder import RunFolder
from exist_ensemble.ensemble.plan import Plan
from exist_ensemble.finegrained.course import Course
from exist_ensemble.finegrained.thresholds import best_thresholds
from exist_ensemble.members.adaptation import adapted_folder
from exist_ensemble.members.backbone import Backbone
from exist_ensemble.members.cache import once
from exist_ensemble.members.devices import Process, precision
from exist_ensemble.members.fitting import Fitted, fit
from exist_ensemble.members.frozen import frozen_states
from exist_ensemble.members.member import PROBABILITIES_FILE, Lesson
from exist_ensemble.members.panel import opening
from exist_ensemble.members.tokens import log_truncated, token_limit, tokenise
from exist_ensemble.progress import log
from exist_ensemble.scoring.metrics import LABEL_SET_METRICS

Teacher = Callable[[Lesson, Path, Process], Fitted]
"""Trains one member, with a folder for its checkpoints."""


def adapt(
    plan: Plan, language: str, backbone: Backbone, folder: RunFolder, process: Process
) -> Backbone:
    """The backbone after the recipe's adaptation, if it has one. Every process must call it.

    The run keeps its own copy while it trains, so that all members start from the same weights
    whichever machine trains them, and whatever becomes of the cache.
    """
    settings, texts = plan.part.recipe.adaptation, plan.unlabelled.get(language)
    if not (settings and texts):
        return backbone
    path = folder.adapted(plan.name, language)
    process.on_main(
        lambda: once(
            path, lambda copy: shutil.copytree(adapted_folder(backbone, texts, settings), copy)
        )
    )
    return Backbone(str(path), backbone.tokenizer)


def teacher(
    plan: Plan, language: str, backbone: Backbone, folder: RunFolder, team: Process
) -> Teacher:
    recipe = plan.part.recipe
    if plan.corpus:
        return Course(recipe, backbone, plan.corpus).fit
    inputs, truncated = tokenise(backbone.tokenizer, plan.texts[language])
    if team.is_main:
        log_truncated(language, truncated, token_limit(backbone.tokenizer))
    if recipe.trained_layers:
        dtype, cache = (
            precision(team.device, recipe.allows_bf16),
            folder.frozen(plan.name, language),
        )
        states = frozen_states(backbone, recipe.trained_layers, inputs, dtype, cache)
        inputs = list(states.split([len(tokens) for tokens in inputs]))
    return partial(fit, recipe, backbone, inputs)


def conclude(plan: Plan, folder: RunFolder) -> dict[str, float]:
    """Log a multi-label task's mean scores, and choose its thresholds if the recipe says to."""
    if not plan.corpus:
        return {}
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
    gold = np.array(list(plan.corpus.validation.values()))
    thresholds = best_thresholds(np.mean(probabilities, axis=0), gold)
    return dict(zip(plan.corpus.labels, thresholds.tolist(), strict=True))
