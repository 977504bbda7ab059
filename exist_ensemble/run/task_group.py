"""The tasks of a run that were trained from one recipe and one set of data."""

import re
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from exist_ensemble.data.normalise import wording
from exist_ensemble.data.posts import content_hash
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Rule
from exist_ensemble.recipe import LanguageCode, Recipe
from exist_ensemble.run.members import build_members
from exist_ensemble.tasks import FINEGRAINED, SEXIST, Task

_LIBRARIES = ("exist-ensemble", "torch", "transformers", "tokenizers", "accelerate", "scikit-learn")
# Keys that leave the rows and their splits alone, and that reach a member only through `Member`.
_OF_SOME_MEMBERS = re.compile(
    r"(vote|members|backbones)\..*|trained_layers|refit|language_order"
    r"|tasks\.[^.]+\.(seeds|training\..*)"
)


class TaskGroup(BaseModel):
    model_config = ConfigDict(frozen=True)

    recipe: Recipe
    """Resolved, with the text normalisation that prediction repeats."""
    languages: tuple[LanguageCode, ...] = Field(min_length=1)
    labels: dict[str, tuple[str, ...]]
    thresholds: dict[str, float] = {}
    """The multi-label task's, where they were chosen on validation. Otherwise they are 0.5."""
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
        if name != FINEGRAINED:
            return self.recipe.definitions[name]
        gate = replace(SEXIST, otherwise="") if self.recipe.finegrained.gate else None
        return Task(name, self.labels[name], gate, multi_label=True)

    def route(self, language: str) -> str:
        """The language whose members answer for `language`. The multi-label task has one set."""
        return self.languages[0] if FINEGRAINED in self.recipe.tasks else language

    def rule(self, task: str) -> Rule:
        if task == FINEGRAINED:
            thresholds = tuple(self.thresholds.get(label, 0.5) for label in self.labels[task])
            return Rule(majority=False, thresholds=thresholds)
        return self.rules.get(task) or Rule(majority=self.recipe.vote.method == "majority")

    @property
    def every_member(self) -> list[Member]:
        tasks = {name: self.task(name) for name in self.recipe.tasks}
        return build_members(self.recipe, tasks, [*dict.fromkeys(map(self.route, self.languages))])

    def members_of(self, tasks: Collection[str]) -> list[Member]:
        """Those that vote on any of them."""
        serving = (each for each in self.every_member if not {*each.serves}.isdisjoint(tasks))
        return [member for member in serving if member.voter not in self.left_out]

    def members_kept_by(self, other: "TaskGroup") -> list[Member] | None:
        """Those that `other` would train in the same way, or None if it is another training."""
        # The order of the languages settles what an unmarked row is detected as.
        languages = {(each.languages, *each.recipe.languages) for each in (self, other)}
        if len(languages) > 1 or not all(map(_OF_SOME_MEMBERS.fullmatch, self.differences(other))):
            return None
        theirs = other.every_member
        return [member for member in self.every_member if member in theirs]

    def differences(self, other: "TaskGroup") -> list[str]:
        """How the two differ: in the data, or in the recipe's dotted keys."""
        # The hash stands for the rows that were read, wherever they lie.
        unseen = {"extra", "columns", "where", "header", "quotes", "label_map"}
        ours, theirs = (_flat(each.recipe.model_dump(exclude=unseen)) for each in (self, other))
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
