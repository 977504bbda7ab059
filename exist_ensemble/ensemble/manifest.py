"""`run.json`: what a run was trained with, and which members it has."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from exist_ensemble.errors import ExistError
from exist_ensemble.files import read_text
from exist_ensemble.members.member import Member, Validation
from exist_ensemble.recipe import LanguageCode, Recipe, describe
from exist_ensemble.tasks import TASKS

MANIFEST_FILE = "run.json"
FORMAT_VERSION = 1

_LIBRARIES = ("exist-ensemble", "torch", "transformers", "tokenizers", "accelerate", "scikit-learn")


class MemberEntry(BaseModel):
    model_config = ConfigDict(frozen=True)

    path: str
    validation: Validation


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    recipe: Recipe
    """Resolved, with the text normalisation that prediction repeats."""
    languages: tuple[LanguageCode, ...]
    labels: dict[str, tuple[str, ...]]
    data_sha256: str
    versions: dict[str, str]
    tasks: dict[str, Literal["training", "trained"]] = {}
    members: tuple[MemberEntry, ...] = ()

    def in_state(self, state: str) -> list[str]:
        return [name for name in self.recipe.tasks if self.tasks.get(name) == state]

    def members_of(self, tasks: list[str]) -> list[Member]:
        return [
            Member(TASKS[name], language, seed)
            for language in self.languages
            for name in tasks
            for seed in self.recipe.tasks[name].seeds
        ]

    def differences(self, other: "Manifest") -> list[str]:
        """Why members of one cannot serve the other: the data, or the recipe's dotted keys."""
        ours, theirs = _flat(self.recipe.model_dump()), _flat(other.recipe.model_dump())
        keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        return ["the training data"] * (self.data_sha256 != other.data_sha256) + keys


def new_manifest(recipe: Recipe, languages: tuple[str, ...], data_sha256: str) -> Manifest:
    return Manifest(
        recipe=recipe,
        languages=languages,
        labels={name: TASKS[name].labels for name in recipe.tasks},
        data_sha256=data_sha256,
        versions={library: version(library) for library in _LIBRARIES},
    )


def read_manifest(run: Path) -> Manifest:
    path = run / MANIFEST_FILE
    if not path.is_file():
        raise ExistError(
            f"{run} is not a run: it has no {MANIFEST_FILE}. Name the folder that training "
            "wrote, or train one first."
        )
    try:
        values = json.loads(read_text(path))
        if (found := values["format_version"]) > FORMAT_VERSION:
            raise ExistError(
                f"{run} comes from a newer release: it has format_version {found}, and this one "
                f"reads up to {FORMAT_VERSION}. Upgrade exist-ensemble."
            )
        return Manifest.model_validate(values)
    except (ValueError, TypeError, KeyError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else "it is not a run's JSON."
        raise ExistError(f"{path} is damaged: {cause} Copy it again, or train anew.") from error


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
