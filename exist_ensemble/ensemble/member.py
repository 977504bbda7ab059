"""What identifies a member."""

from dataclasses import dataclass, field
from typing import Any

from exist_ensemble.ensemble.head import Head
from exist_ensemble.recipe import Normalisation, Options, Training
from exist_ensemble.tasks import ENSEMBLE


@dataclass(frozen=True)
class MemberSpec:
    """One entry of a recipe. Its members share their texts, tokens and frozen layers."""

    name: str
    """A language in the recipe's `backbones`, or a name in its `members`."""
    kind: str
    backbone: str
    key: str
    """The recipe's dotted key for `backbone`."""
    languages: tuple[str, ...]
    normalisation: Normalisation
    options: Any = field(default_factory=Options)
    """Of the kind that the recipe names, even if an export or a correction has changed `kind`."""
    group: str = ENSEMBLE

    @property
    def is_keyed(self) -> bool:
        return bool(self.options.is_keyed)


@dataclass(frozen=True)
class Member:
    head: Head
    spec: MemberSpec
    training: Training
    seed: int
    fold: int | None = None
    refit: bool = False
    """Whether it is trained a second time, on its held-out rows too."""
    report_to: tuple[str, ...] = field(default=(), compare=False)
    """Apart from `training`, because a run that goes on with other integrations is the same run."""

    @property
    def serves(self) -> tuple[str, ...]:
        """The tasks that it votes on."""
        return tuple(task.name for task in self.head.tasks)

    @property
    def voter(self) -> str:
        """Its name in the vote, which it shares with the members for the other folds."""
        return f"{'+'.join(self.serves)}/{self.spec.name}/seed-{self.seed}"

    @property
    def path(self) -> str:
        """Its folder within a run, which is also its name in messages."""
        return f"{self.voter}-fold-{self.fold}" if self.fold else self.voter
