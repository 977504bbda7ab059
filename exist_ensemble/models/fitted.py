"""What a member is fitted to, and what it records about itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from exist_ensemble.data.posts import Post
from exist_ensemble.data.splits.labelled import Labelled
from exist_ensemble.ensemble.head import Floats, Head
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.thresholds import label_sets
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.scoring.metrics import of_label_sets, overall

_IF_MEASURED = Field(exclude_if=lambda value: value is None)
Score = Annotated[float | None, _IF_MEASURED]


@dataclass(frozen=True)
class Corpus:
    """All that was read for one group of tasks."""

    data: Labelled
    labels: dict[str, tuple[str, ...]]
    languages: tuple[str, ...]
    unlabelled: Mapping[str, Sequence[str]]
    """Normalised, by language."""
    auxiliary: Any = None
    """Whatever else `Kind.read` found for its members."""
    has_negatives: bool = False


@dataclass(frozen=True)
class TrainingData:
    """What the members of one spec share."""

    posts: Mapping[int, Post]
    """By row, as `Runtime.read` will be given them."""
    unlabelled: Sequence[str]
    auxiliary: Any
    work: Path
    """It lasts until the run is finished. Make what is shared `once`, `named_by` its inputs."""
    processes: ProcessGroup
    """Those that train each member together."""

    @cached_property
    def texts(self) -> dict[int, str]:
        return {row: post.text for row, post in self.posts.items()}


@dataclass(frozen=True)
class Tracking:
    """Who follows a member's training."""

    report_to: tuple[str, ...] = ()
    logs: Path | None = None
    """The folder for its TensorBoard curves."""
    on_epoch: Callable[["Epoch"], None] | None = None
    """It may raise, to stop the training."""


@dataclass(frozen=True)
class MemberSplit:
    """Each side maps a row to a class's number or to `Head.target`'s weights."""

    member: Member
    training: Mapping[int, Any]
    validation: Mapping[int, Any]
    held_out: Sequence[int]
    """The rows to keep its probabilities for. A cascade may ask it about rows of other classes."""
    withheld: Mapping[int, Any] = field(default_factory=dict)
    """Copies of its held-out rows, which only a refit may learn."""
    tracking: Tracking = Tracking()


class Epoch(BaseModel):
    """One epoch's training loss, and its scores on the member's validation rows."""

    model_config = ConfigDict(frozen=True)

    epoch: int
    training_loss: float
    loss: float
    accuracy: Score = None
    instance_f1: Score = None
    macro_f1: Score = None
    micro_f1: Score = None
    jaccard: Score = None
    subset_accuracy: Score = None
    classes_predicted: Annotated[int | None, _IF_MEASURED] = None

    @property
    def is_constant(self) -> bool:
        """Whether it predicts one class for every row, and so has learned nothing."""
        return self.classes_predicted is not None and self.classes_predicted <= 1

    def summary(self) -> str:
        scores = {
            "accuracy": self.accuracy,
            "instance F1": self.instance_f1,
            "macro-F1": self.macro_f1,
        }
        shown = [f"{name} {value:.3f}" for name, value in scores.items() if value is not None]
        return "validation " + (", ".join(shown) or f"loss {self.loss:.3f}")


class Validation(Epoch):
    """The epoch that a member kept, and all that it was chosen from."""

    training_rows: int
    validation_rows: int
    history: tuple[Epoch, ...]


@dataclass(frozen=True)
class Fitted:
    write: Callable[[Path], None]
    """Creates a folder with the files that its kind loads."""
    validation: Validation
    probabilities: Floats
    """Held-out rows x the head's classes."""


Fit = Callable[[MemberSplit, Path], Fitted]
"""Trains one member, with a folder for its checkpoints."""


def validation_scores(head: Head, logits: NDArray[Any], targets: NDArray[Any]) -> dict[str, Any]:
    """An `Epoch`'s scores, from the targets of a `MemberSplit`, or from a 0 or 1 for each class."""
    if targets.ndim == 2:
        sets = label_sets(head.probabilities(logits))
        return {**of_label_sets(targets > 0, sets), "classes_predicted": int(sets.any(0).sum())}
    chosen, gold, options = head.choices(logits, targets)
    return {**overall(gold, chosen, range(options)), "classes_predicted": len(np.unique(chosen))}
