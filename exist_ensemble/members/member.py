"""What identifies a member, what it learns from, and what it records about itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from exist_ensemble.tasks import Task

VALIDATION_FILE = "validation.json"
MODEL_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
# A multi-label member's probabilities for its validation rows, from which thresholds are chosen.
PROBABILITIES_FILE = "validation.safetensors"
TOPICS_FILE = "topics.json"
# A hierarchical member is no transformers model, so its frozen encoder has a folder of its own.
ENCODER_FOLDER = "encoder"
HIERARCHY_FILE = "hierarchy.safetensors"
GLOVE_FILES = ("glove.json", "glove.safetensors")

_IF_MEASURED = Field(exclude_if=lambda value: value is None)
Score = Annotated[float | None, _IF_MEASURED]


@dataclass(frozen=True)
class Member:
    task: Task
    language: str
    seed: int
    files: tuple[str, ...] = MODEL_FILES
    """What it cannot work without, beside its validation scores."""

    @property
    def path(self) -> str:
        """Its folder within a run, which is also its name in messages."""
        return f"{self.task.name}/{self.language}/seed-{self.seed}"


@dataclass(frozen=True)
class Lesson:
    """A member with its split.

    Each side maps a row of its language's texts to a class's number, or for a multi-label task
    to a 0 or 1 for each class.
    """

    member: Member
    training: Mapping[int, Any]
    validation: Mapping[int, Any]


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
