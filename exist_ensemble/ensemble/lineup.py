"""The members that a recipe asks for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from exist_ensemble.members.head import Head
from exist_ensemble.members.member import (
    ENCODER_FOLDER,
    FROZEN_GRAPH,
    GLOVE_FILES,
    GRAPH,
    HIERARCHY_FILE,
    MODEL_FILES,
    NGRAM_FILES,
    PROBABILITIES_FILE,
    TOKENISER_FILES,
    Base,
    Member,
)
from exist_ensemble.recipe import Recipe
from exist_ensemble.recipe.ensemble import NGRAMS
from exist_ensemble.recipe.sections import TaskRecipe
from exist_ensemble.tasks import FINEGRAINED, Task


def lineup(recipe: Recipe, tasks: Mapping[str, Task], languages: Sequence[str]) -> list[Member]:
    """Every member for these languages. Those of one base follow each other."""
    folds = range(1, recipe.holdout + 1) if isinstance(recipe.holdout, int) else [None]
    members = []
    for base, serves, settings in _entries(recipe, languages):
        head = Head(tuple(tasks[name] for name in serves))
        members += [
            Member(head, base, settings.training, seed, fold, _files(recipe, base))
            for seed in settings.seeds
            for fold in folds
        ]
    return members


def as_exported(members: Sequence[Member]) -> list[Member]:
    """The members with ONNX files. The first of each base holds what the others share."""
    first = {member.base: member for member in reversed(members)}

    def files(member: Member) -> tuple[str, ...]:
        shared = (*TOKENISER_FILES, *[FROZEN_GRAPH] * bool(member.base.trained_layers))
        others = (name for name in member.files if name not in MODEL_FILES)
        return (GRAPH, *(shared if member == first[member.base] else ()), *others)

    return [m if m.base.is_ngrams else replace(m, files=files(m)) for m in members]


def _entries(
    recipe: Recipe, languages: Sequence[str]
) -> Iterator[tuple[Base, tuple[str, ...], TaskRecipe]]:
    for code in (code for code in languages if code in recipe.backbones):
        base = Base(
            code, recipe.backbones[code], f"backbones.{code}", (code,), recipe.trained_layers
        )
        for name, settings in recipe.tasks.items():
            yield base, (name,), settings
    for name, entry in recipe.members.items():
        if covered := tuple(code for code in languages if code in entry.languages):
            key, is_ngrams = f"members.{name}.backbone", entry.backbone == NGRAMS
            base = Base(
                name, entry.backbone, key, covered, entry.trained_layers, is_ngrams, entry.layers
            )
            yield base, entry.tasks, entry


def _files(recipe: Recipe, base: Base) -> tuple[str, ...]:
    files: tuple[str, ...] = NGRAM_FILES if base.is_ngrams else MODEL_FILES
    if FINEGRAINED not in recipe.tasks:
        return files if recipe.holdout == "own" else (*files, PROBABILITIES_FILE)
    if hierarchy := recipe.finegrained.hierarchy:
        files = (*(f"{ENCODER_FOLDER}/{name}" for name in MODEL_FILES), HIERARCHY_FILE)
        files += GLOVE_FILES if hierarchy.glove_file else ()
    return (*files, PROBABILITIES_FILE) if recipe.finegrained.tune_thresholds else files
