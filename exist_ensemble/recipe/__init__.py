"""Which members to train, as validated and frozen settings."""

from exist_ensemble.recipe.ensemble import Vote
from exist_ensemble.recipe.finegrained import FinegrainedRecipe, Hierarchy, SDet, TopicP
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
    "FinegrainedRecipe",
    "Hierarchy",
    "LanguageCode",
    "Normalisation",
    "Recipe",
    "SDet",
    "TopicP",
    "Training",
    "Unlabelled",
    "Vote",
    "describe",
    "load_recipe",
    "parse_yaml",
    "recipe_text",
]
