"""`run.json`: what a run was trained with, and which members it has."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from exist_ensemble.ensemble.part import Part
from exist_ensemble.errors import ExistError
from exist_ensemble.files import read_text
from exist_ensemble.members.member import Member, Validation
from exist_ensemble.recipe import describe
from exist_ensemble.tasks import ENSEMBLE, PARTS, Task, part_of

MANIFEST_FILE = "run.json"
FORMAT_VERSION = 4


class MemberEntry(BaseModel):
    model_config = ConfigDict(frozen=True)

    path: str
    validation: Validation


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    parts: dict[str, Part] = {}
    tasks: dict[str, Literal["training", "trained"]] = {}
    members: tuple[MemberEntry, ...] = ()

    @property
    def languages(self) -> tuple[str, ...]:
        """Those that a post may be in: the ensemble's, since it has members for each of them."""
        trained = {*self.in_state("trained")}
        return next(p.languages for p in self.parts.values() if trained & {*p.recipe.tasks})

    def in_state(self, state: str) -> list[str]:
        names = (name for part in self.parts.values() for name in part.recipe.tasks)
        return [name for name in names if self.tasks.get(name) == state]

    @property
    def trained(self) -> list[Task]:
        return [self.parts[part_of(name)].task(name) for name in self.in_state("trained")]

    @property
    def usual_columns(self) -> dict[str, str]:
        """The headers that the training files had."""
        return {k: name for part in self.parts.values() for k, name in part.recipe.columns.items()}

    def members_of(self, tasks: Collection[str]) -> list[Member]:
        return [member for part in self.parts.values() for member in part.members_of(tasks)]

    def with_part(self, name: str, part: Part | None) -> "Manifest":
        """Without a `part`, that part and its tasks are taken out."""
        parts = {each: part if each == name else self.parts.get(each) for each in PARTS}
        tasks = {task: state for task, state in self.tasks.items() if part or part_of(task) != name}
        return Manifest(parts={each: p for each, p in parts.items() if p}, tasks=tasks)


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
        values = _from_format_1(values) if found == 1 else values
        # Formats 2 and 3 lack only keys whose defaults keep its meaning.
        return Manifest.model_validate(values | {"format_version": FORMAT_VERSION})
    except (ValueError, TypeError, KeyError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else "it is not a run's JSON."
        raise ExistError(f"{path} is damaged: {cause} Copy it again, or train anew.") from error


def _from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has the ensemble alone, with that part's keys at the top."""
    return {"parts": {ENSEMBLE: values}, "tasks": values["tasks"], "members": values["members"]}
