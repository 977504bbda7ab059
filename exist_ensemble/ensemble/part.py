"""One part of a run: the tasks that were trained from one recipe and one set of data."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from exist_ensemble.members.member import (
    ENCODER_FOLDER,
    GLOVE_FILES,
    HIERARCHY_FILE,
    MODEL_FILES,
    PROBABILITIES_FILE,
    Member,
)
from exist_ensemble.recipe import LanguageCode, Recipe
from exist_ensemble.tasks import FINEGRAINED, SEXIST, TASKS, Task

_LIBRARIES = ("exist-ensemble", "torch", "transformers", "tokenizers", "accelerate", "scikit-learn")


class Part(BaseModel):
    model_config = ConfigDict(frozen=True)

    recipe: Recipe
    """Resolved, with the text normalisation that prediction repeats."""
    languages: tuple[LanguageCode, ...] = Field(min_length=1)
    labels: dict[str, tuple[str, ...]]
    thresholds: dict[str, float] = {}
    """By label, where they were chosen on validation. Otherwise they are 0.5."""
    data_sha256: str
    versions: dict[str, str] = Field(default_factory=lambda: {n: version(n) for n in _LIBRARIES})

    def task(self, name: str) -> Task:
        if name in TASKS:
            return TASKS[name]
        gate = SEXIST if self.recipe.finegrained.gate else None
        return Task(name, self.labels[name], gate, multi_label=True)

    def route(self, language: str) -> str:
        """The language whose members answer for `language`. The multi-label task has one set."""
        return self.languages[0] if FINEGRAINED in self.recipe.tasks else language

    def members_of(self, tasks: Iterable[str]) -> list[Member]:
        names = [name for name in tasks if name in self.recipe.tasks]
        return [
            Member(self.task(name), language, seed, self._files(name))
            for language in dict.fromkeys(map(self.route, self.languages))
            for name in names
            for seed in self.recipe.tasks[name].seeds
        ]

    def differences(self, other: "Part") -> list[str]:
        """Why members of one cannot serve the other: the data, or the recipe's dotted keys."""
        ours, theirs = _flat(self.recipe.model_dump()), _flat(other.recipe.model_dump())
        keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        return keys + ["the training data"] * (self.data_sha256 != other.data_sha256)

    def _files(self, task: str) -> tuple[str, ...]:
        if task in TASKS:
            return MODEL_FILES
        settings = self.recipe.finegrained
        files: tuple[str, ...] = MODEL_FILES
        if hierarchy := settings.hierarchy:
            files = (*(f"{ENCODER_FOLDER}/{name}" for name in MODEL_FILES), HIERARCHY_FILE)
            files += GLOVE_FILES if hierarchy.glove_file else ()
        return (*files, PROBABILITIES_FILE) if settings.tune_thresholds else files


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
