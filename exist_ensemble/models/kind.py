"""What every kind of member does: check, prepare, fit, load and export."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.data.posts import Post
from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.models.fitted import Corpus, Fit, MemberSplit, TrainingData
from exist_ensemble.recipe import Recipe, entry

Outputs = tuple[NDArray[np.floating], NDArray[np.float32] | None]
"""Logits, and an encoder's pooled states as rows x layers x width."""


class Runtime(ABC):
    """Saved members that read texts in the same way, so that the reading is done once."""

    limit: str
    """How much of a text they read, in words."""
    batch_tokens = 1024
    """In one call of `batch`. On a CPU, a text's outputs must not depend on the others there."""
    is_threaded = False
    """Whether several threads may, and should, run its batches at once."""
    is_on_accelerator = False

    @abstractmethod
    def load(self, member: Member, folder: Path) -> None: ...

    def read(self, posts: Sequence[Post]) -> tuple[Sequence[Any], Sequence[int]]:
        """Inputs that have a length, and the places of those that were cut to `limit`.

        A post's text is a normalised span of the user's, but a keyed kind gets the post as it is.
        """
        return self.tokenise([post.text for post in posts])

    def tokenise(self, texts: Sequence[str]) -> tuple[Sequence[Any], Sequence[int]]:
        """`read`, for a kind that needs only the texts."""
        raise NotImplementedError

    def batch(self, inputs: Sequence[Any]) -> Any:
        """Some of those inputs, with the work on them that all the members share."""
        return inputs

    @abstractmethod
    def logits(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> NDArray[np.floating]:
        """A loaded member's output: `rows` of the batch x its head's classes."""

    def outputs(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> Outputs:
        """What a correction reads. A kind that has no states need not say so."""
        return self.logits(batch, member, rows), None


class Kind(ABC):
    """Trains and loads the members of one spec."""

    Options: ClassVar[type[entry.Options]] = entry.Options
    is_cheap = False
    """Such members are asked first, and count as no work when processes share a training."""
    unexportable = ""
    """Why not, and what to do about it."""

    def __init__(self, spec: MemberSpec, recipe: Recipe, revision: str | None) -> None:
        """`revision` is what `check` returned when the run began."""
        self.spec, self.recipe, self.revision = spec, recipe, revision
        self.options = spec.options

    @classmethod
    def read(cls, sources: Sources, recipe: Recipe) -> Corpus:
        """The rows of the recipe's one task, if `Options.is_apart`."""
        raise NotImplementedError

    @property
    def runtime_key(self) -> Hashable:
        """Members with equal keys share a runtime."""
        return self.spec

    @property
    def training_cost(self) -> float:
        """A row's, roughly, where all of BERT-base has 1. Processes share members out by it."""
        return 0 if self.is_cheap else 1

    def training_memory(self, split: MemberSplit) -> float:
        """Roughly how many bytes of its device a member's training takes."""
        return 0

    def uses_gpu(self, folder: Path) -> bool:
        """Whether the member that is saved there predicts on a GPU, given one."""
        return False

    def check(self) -> str | None:
        """Refuse now what would fail hours later. Returns the revision of a Hub backbone."""
        return None

    def check_posts(self, posts: Mapping[int, Post], splits: Sequence[MemberSplit]) -> None:
        """Likewise, refuse rows that it could not learn or answer."""
        return

    @abstractmethod
    def prepare(self, data: TrainingData) -> Fit:
        """Do the work that all the spec's members share, and return the function that fits one."""

    @abstractmethod
    def runtime(self, members: Sequence[Member]) -> Runtime:
        """`members` are all those that may be loaded into it."""

    def export(self, member: Member, source: Path, folder: Path, is_first: bool) -> str:
        """Write it so that it needs no torch, and return the kind that reads the result.

        The first member of a spec may hold files for the others.
        """
        shutil.copytree(source, folder)
        return self.spec.kind
