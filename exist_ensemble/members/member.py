"""What identifies a member, what it learns from, and what it records about itself."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field
from safetensors.numpy import save_file

from exist_ensemble.errors import ExistError, first_line
from exist_ensemble.members.head import Head
from exist_ensemble.recipe import Training

VALIDATION_FILE = "validation.json"
TOKENISER_FILES = ("tokenizer.json", "tokenizer_config.json")
MODEL_FILES = ("config.json", "model.safetensors", *TOKENISER_FILES)
# An exported member's trained layers, and the frozen ones that its base's first member holds.
GRAPH, FROZEN_GRAPH = "model.onnx", "frozen.onnx"
# A member's probabilities for the rows that it held out, to which votes and thresholds are fitted.
PROBABILITIES_FILE = "validation.safetensors"
NGRAM_FILES = ("ngrams.json", "ngrams.safetensors")
TOPICS_FILE = "topics.json"
# A hierarchical member is no transformers model, so its frozen encoder has a folder of its own.
ENCODER_FOLDER = "encoder"
HIERARCHY_FILE = "hierarchy.safetensors"
GLOVE_FILES = ("glove.json", "glove.safetensors")

_IF_MEASURED = Field(exclude_if=lambda value: value is None)
Score = Annotated[float | None, _IF_MEASURED]


@dataclass(frozen=True)
class Base:
    """What some members stand on. They share its texts, its tokens and its frozen layers."""

    name: str
    """A language in the recipe's `backbones`, or a name in its `members`."""
    backbone: str
    key: str
    """The recipe's dotted key for `backbone`."""
    languages: tuple[str, ...]
    trained_layers: int | None
    is_ngrams: bool = False
    """Whether it is TF-IDF, with no encoder."""
    layers: int | None = None
    """How many of the backbone's layers it keeps, if not all."""


@dataclass(frozen=True)
class Member:
    head: Head
    base: Base
    training: Training
    seed: int
    fold: int | None = None
    files: tuple[str, ...] = MODEL_FILES
    """What it cannot work without, beside its validation scores."""

    @property
    def serves(self) -> tuple[str, ...]:
        """The tasks that it votes on."""
        return tuple(task.name for task in self.head.tasks)

    @property
    def seat(self) -> str:
        """Its place in the vote, which it shares with the members for the other folds."""
        return f"{'+'.join(self.serves)}/{self.base.name}/seed-{self.seed}"

    @property
    def path(self) -> str:
        """Its folder within a run, which is also its name in messages."""
        return f"{self.seat}-fold-{self.fold}" if self.fold else self.seat


@dataclass(frozen=True)
class Lesson:
    """A member with its split.

    Each side maps a row of the plan's texts to a class's number or to `Head.target`'s weights.
    For the fine-grained task, it is to a 0 or 1 for each class.
    """

    member: Member
    training: Mapping[int, Any]
    validation: Mapping[int, Any]
    held_out: Sequence[int] = ()
    """The rows to keep its probabilities for. A cascade may ask it about rows of other classes."""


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
    """Creates a folder with all of the member's files but its validation scores."""
    validation: Validation

    def save(self, folder: Path) -> None:
        self.write(folder)
        (folder / VALIDATION_FILE).write_text(self.validation.model_dump_json(indent=2) + "\n")


def save_held_out(folder: Path, rows: Sequence[int], probabilities: ArrayLike) -> None:
    arrays = {"rows": np.array(rows), "probabilities": np.array(probabilities, np.float32)}
    save_file(arrays, folder / PROBABILITIES_FILE)


@contextmanager
def opening(folder: Path) -> Iterator[None]:
    """Report any failure to read a member as damage to it."""
    try:
        yield
    except Exception as error:  # json, tokenizers and safetensors share no base class
        raise ExistError(
            f"The member {folder} is damaged: {first_line(error)} Copy it again, or delete its "
            "folder and repeat the training command."
        ) from error
