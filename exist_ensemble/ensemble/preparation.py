"""What the members of one base share, which is made before any of them is trained."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from exist_ensemble.ensemble.folder import RunFolder
from exist_ensemble.ensemble.plan import Plan
from exist_ensemble.finegrained.course import Course
from exist_ensemble.members.adaptation import adapted_folder
from exist_ensemble.members.backbone import Backbone
from exist_ensemble.members.cache import once
from exist_ensemble.members.devices import Process, precision
from exist_ensemble.members.fitting import fit
from exist_ensemble.members.frozen import frozen_states
from exist_ensemble.members.member import Base, Fitted, Lesson
from exist_ensemble.members.ngrams import fit_ngrams
from exist_ensemble.members.tokeniser import log_truncated
from exist_ensemble.members.tokens import token_limit, tokenise

Teacher = Callable[[Lesson, Path, Process], Fitted]
"""Trains one member, with a folder for its checkpoints."""


def adapt(
    plan: Plan, base: Base, backbone: Backbone, folder: RunFolder, process: Process
) -> Backbone:
    """The backbone after the recipe's adaptation, if it has one. Every process must call it.

    The run keeps its own copy while it trains, so that all members start from the same weights
    whichever machine trains them, and whatever becomes of the cache.
    """
    settings = plan.part.recipe.adaptation
    texts = [text for language in base.languages for text in plan.unlabelled.get(language, ())]
    if not (settings and texts):
        return backbone
    path = folder.adapted(plan.name, base)
    process.on_main(
        lambda: once(
            path, lambda copy: shutil.copytree(adapted_folder(backbone, texts, settings), copy)
        )
    )
    return replace(backbone, source=str(path))


def teacher(
    plan: Plan, base: Base, backbone: Backbone | None, folder: RunFolder, team: Process
) -> Teacher:
    recipe = plan.part.recipe
    texts = {n: row.text for n, row in enumerate(plan.rows) if row.language in base.languages}
    if backbone is None:
        return lambda lesson, *_: fit_ngrams(texts, lesson)
    if plan.corpus:
        return Course(recipe, backbone, plan.corpus).fit
    inputs, truncated = tokenise(backbone.tokenizer, list(texts.values()))
    if team.is_main:
        log_truncated(base.name, truncated, token_limit(backbone.tokenizer))
    if base.trained_layers:
        dtype, cache = precision(team.device, recipe.allows_bf16), folder.frozen(plan.name, base)
        states = frozen_states(backbone, base.trained_layers, inputs, dtype, cache)
        inputs = list(states.split([len(tokens) for tokens in inputs]))
    return partial(fit, recipe, backbone, dict(zip(texts, inputs, strict=True)))
