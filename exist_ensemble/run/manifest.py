"""`run.json`: what a run was trained with, and which members it has."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions
from exist_ensemble.data.posts import content_hash
from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError, accessing, listed
from exist_ensemble.reading import read_text
from exist_ensemble.recipe import describe
from exist_ensemble.registry import KINDS
from exist_ensemble.run.member_files import VALIDATION_FILE, FileRecord, MemberEntry
from exist_ensemble.run.migrations import migrated
from exist_ensemble.run.task_group import TaskGroup
from exist_ensemble.tasks import ENSEMBLE, Task

MANIFEST_FILE = "run.json"
FIRST_PASS_FILE = "first-pass.safetensors"
FORMAT_VERSION = 7


class FirstPassEntry(BaseModel, frozen=True):
    file: FileRecord
    bias: float
    cuts: dict[str, float]
    """By language, the log odds below which a post is a clear negative."""
    fitted_to: str
    """The manifest's `digest` at the time."""


class Manifest(BaseModel, frozen=True, serialize_by_alias=True):
    format_version: int = FORMAT_VERSION
    groups: dict[str, TaskGroup] = Field(default={}, alias="parts")
    tasks: dict[str, Literal["training", "trained"]] = {}
    members: tuple[MemberEntry, ...] = ()
    first_pass: FirstPassEntry | None = None

    def group_of(self, task: str) -> TaskGroup:
        return next(group for group in self.groups.values() if task in group.recipe.tasks)

    @property
    def languages(self) -> tuple[str, ...]:
        """Those that a post may be in: the ensemble's, since it has members for each of them."""
        return self.group_of(self.in_state("trained")[0]).languages

    def in_state(self, state: str) -> list[str]:
        names = (name for group in self.groups.values() for name in group.recipe.tasks)
        return [name for name in names if self.tasks.get(name) == state]

    @property
    def trained(self) -> list[Task]:
        return [self.group_of(name).task(name) for name in self.in_state("trained")]

    @property
    def language_detector(self) -> str:
        return self.group_of(self.in_state("trained")[0]).recipe.language_detector

    def usual_reading(self, reading: ReadOptions = AS_FOUND) -> ReadOptions:
        """With the headers and the label map that the training files had."""
        for recipe in (group.recipe for group in self.groups.values()):
            reading = reading.under(recipe.columns, recipe.label_map)
        return reading

    def entry(self, member: Member) -> MemberEntry | None:
        return next((entry for entry in self.members if entry.path == member.path), None)

    def members_of(self, tasks: Collection[str]) -> list[Member]:
        """Each has the kind that its entry records, if it has been trained."""
        kinds = {entry.path: entry.kind for entry in self.members}
        members = (member for group in self.groups.values() for member in group.members_of(tasks))
        return [
            replace(m, spec=replace(m.spec, kind=kinds.get(m.path, m.spec.kind))) for m in members
        ]

    def missing_files(self, run: Path, member: Member) -> list[str]:
        """A member's folder appears whole, so one that has no entry yet lacks all or nothing."""
        names = entry.files if (entry := self.entry(member)) else [VALIDATION_FILE]
        with accessing(folder := run / member.path, "read"):
            return [f"{member.path}/{name}" for name in names if not (folder / name).is_file()]

    def digest(self) -> str:
        """Of the members' files and the vote. A later release has to arrive at the same."""
        files = {
            f"{entry.path}/{name}": record and record.xxh3_128
            for entry in self.members
            for name, record in entry.files.items()
        }
        rules = (self.group_of(task).rule(task) for task in self.in_state("trained"))
        votes = [(r.majority, r.weights, r.temperature, r.biases, r.thresholds) for r in rules]
        return content_hash(sorted(files.items()), votes)

    def with_group(self, name: str, group: TaskGroup | None) -> "Manifest":
        """Without a `group`, that group is taken out with its tasks and members."""
        groups = {n: g for n, g in {ENSEMBLE: None, **self.groups, name: group}.items() if g}
        tasks = {task for each in groups.values() for task in each.recipe.tasks}
        return Manifest(
            parts=groups,
            tasks={task: state for task, state in self.tasks.items() if task in tasks},
            members=tuple(e for e in self.members if re.split("[+/]", e.path)[0] in tasks),
            first_pass=self.first_pass,
        )


def read_manifest(run: Path) -> Manifest:
    with accessing(path := run / MANIFEST_FILE, "read"):
        if not path.is_file():
            raise ExistError(
                f"{run} is not a run: it has no {MANIFEST_FILE}. Name the folder that training "
                "wrote, or train one first."
            )
    newer = f"{run} comes from a newer release, so upgrade exist-ensemble. It has"
    try:
        values = json.loads(read_text(path))
        if (found := values["format_version"]) > FORMAT_VERSION:
            raise ExistError(f"{newer} format_version {found}.")
        if unknown := {each.get("kind") for each in values["members"]} - {*KINDS, None}:
            raise ExistError(f"{newer} members of the kind {listed(unknown)}.")
        return Manifest.model_validate(values if found == FORMAT_VERSION else migrated(values))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else "it is not a run's JSON."
        raise ExistError(f"{path} is damaged: {cause} Copy it again, or train anew.") from error
