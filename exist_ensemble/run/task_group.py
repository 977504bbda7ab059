"""The tasks of a run that were trained from one recipe and one set of data."""

from collections.abc import Collection
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from exist_ensemble.data.posts import content_hash
from exist_ensemble.data.text.normalise import wording
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Rule
from exist_ensemble.recipe import LanguageCode, Recipe
from exist_ensemble.run.members import build_members
from exist_ensemble.tasks import Task

_LIBRARIES = ("exist-ensemble", "torch", "transformers", "tokenizers", "accelerate", "scikit-learn")
# `data_sha256` stands for the rows that these keys lead to, wherever they lie.
_OF_READING = {"extra", "columns", "where", "header", "quotes", "label_map"}
# These reach a member only through its `Member`, the tasks and the languages, or not at all.
_OF_MEMBERS = {"tasks", "members", "backbones", "trained_layers", "refit", "vote", "language_order"}


class TaskGroup(BaseModel):
    model_config = ConfigDict(frozen=True)

    recipe: Recipe
    """Resolved, with the text normalisation that prediction repeats."""
    languages: tuple[LanguageCode, ...] = Field(min_length=1)
    labels: dict[str, tuple[str, ...]]
    rules: dict[str, Rule] = {}
    """Each task's vote, where there were held-out rows to fit it to."""
    validation: dict[str, dict[str, int | float]] = {}
    """Each task's scores on those rows, for the whole ensemble."""
    left_out: tuple[str, ...] = ()
    """The voters that predict one class for every held-out row, and so have no vote."""
    distilled: bool = False
    """Whether its labels were another run's."""
    exported: bool = False
    """Whether `export` wrote it, so that it cannot be trained further."""
    corrections: int = 0
    """How many labelled posts `train --from` has fitted its members to."""
    learnt: tuple[str, ...] = ()
    """The `learnt_key` of each of their texts."""
    revisions: dict[str, str] = {}
    """The commit of each backbone that came from the Hub."""
    data_sha256: str
    versions: dict[str, str] = Field(default_factory=lambda: {n: version(n) for n in _LIBRARIES})

    def task(self, name: str) -> Task:
        if name in self.recipe.apart:
            return self.recipe.tasks[name].apart(name, self.labels[name])
        return self.recipe.definitions[name]

    def route(self, language: str) -> str:
        """The language whose members answer, where `language` may be only another group's."""
        return language if language in self.languages else self.languages[0]

    def rule(self, task: str) -> Rule:
        return self.rules.get(task) or Rule(majority=self.recipe.vote.method == "majority")

    @property
    def every_member(self) -> list[Member]:
        tasks = {name: self.task(name) for name in self.recipe.tasks}
        return build_members(self.recipe, tasks, self.languages)

    def members_of(self, tasks: Collection[str]) -> list[Member]:
        """Those that vote on any of them."""
        serving = (each for each in self.every_member if not {*each.serves}.isdisjoint(tasks))
        return [member for member in serving if member.voter not in self.left_out]

    def fingerprint(self, member: Member) -> tuple[object, ...]:
        """All that its weights depend on. Any key that is added to recipes is part of it."""
        shared = self.recipe.model_dump(exclude=_OF_READING | _OF_MEMBERS)
        # Every task stratifies a shared holdout, and the languages' order settles unmarked rows.
        rows = [*map(self.task, self.recipe.tasks)], self.languages, self.recipe.languages
        return member, shared, rows, self.data_sha256, self.exported

    def members_kept_by(self, other: "TaskGroup") -> list[Member]:
        """Those that `other` would train in the same way."""
        theirs = [*map(other.fingerprint, other.every_member)]
        return [member for member in self.every_member if self.fingerprint(member) in theirs]

    def differences(self, other: "TaskGroup") -> list[str]:
        """How the two differ: in the data, or in the recipe's dotted keys."""
        ours, theirs = (_flat(g.recipe.model_dump(exclude=_OF_READING)) for g in (self, other))
        keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        keys += ["being exported"] * (self.exported != other.exported)
        return keys + ["the training data"] * (self.data_sha256 != other.data_sha256)


def learnt_key(text: str) -> str:
    """The same for copies of a post, and no way back to its words. Saved runs depend on it."""
    return content_hash(wording(text))[:16]


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
