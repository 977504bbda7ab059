"""Which members to train, as validated and frozen settings."""

from exist_ensemble.recipe.ensemble import Vote
from exist_ensemble.recipe.entry import Options
from exist_ensemble.recipe.loading import BUNDLED, describe, load_recipe, parse_yaml, recipe_text
from exist_ensemble.recipe.sections import (
    Adaptation,
    LanguageCode,
    Normalisation,
    Training,
    Unlabelled,
)
from exist_ensemble.recipe.whole import Recipe

__all__ = [
    "BUNDLED",
    "Adaptation",
    "LanguageCode",
    "Normalisation",
    "Options",
    "Recipe",
    "Training",
    "Unlabelled",
    "Vote",
    "describe",
    "load_recipe",
    "parse_yaml",
    "recipe_text",
]
