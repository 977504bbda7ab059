"""What identifies a member, what it learns from, and what it records about itself."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from exist_ensemble.tasks import Task

VALIDATION_FILE = "validation.json"
MEMBER_FILES = (
    "config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
    VALIDATION_FILE,
)


@dataclass(frozen=True)
class Member:
    task: Task
    language: str
    seed: int

    @property
    def path(self) -> str:
        """Its folder within a run, which is also its name in messages."""
        return f"{self.task.name}/{self.language}/seed-{self.seed}"


@dataclass(frozen=True)
class Lesson:
    """A member with its split. Each side maps a row of its language's texts to a class."""

    member: Member
    training: Mapping[int, int]
    validation: Mapping[int, int]


class Epoch(BaseModel):
    """One epoch's training loss, and its scores on the member's validation rows."""

    model_config = ConfigDict(frozen=True)

    epoch: int
    training_loss: float
    loss: float
    accuracy: float
    macro_f1: float
    classes_predicted: int


class Validation(Epoch):
    """The epoch that a member kept, and all that it was chosen from."""

    training_rows: int
    validation_rows: int
    history: tuple[Epoch, ...]
