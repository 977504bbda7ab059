"""A whole recipe, and the parts that it is trained in."""

from typing import Annotated, Literal, Self, cast

from pydantic import Field, SerializeAsAny, TypeAdapter, field_validator, model_validator

from exist_ensemble.errors import expected
from exist_ensemble.recipe.finegrained import FinegrainedRecipe
from exist_ensemble.recipe.sections import (
    Adaptation,
    Count,
    LanguageCode,
    Normalisation,
    Section,
    TaskRecipe,
    Training,
    Unlabelled,
)
from exist_ensemble.tasks import FINEGRAINED, PARTS, TASK_NAMES, TASKS


class Recipe(Section):
    """Which members to train. Each task's `training` already includes the shared settings."""

    backbones: dict[LanguageCode, Annotated[str, Field(min_length=1)]] = Field(min_length=1)
    training: Training = Field(default=Training(), exclude=True)
    tasks: dict[str, SerializeAsAny[TaskRecipe]] = Field(min_length=1)
    trained_layers: Count | None = None
    max_length: Annotated[int, Field(ge=8)] | None = None
    validation_share: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    save_dtype: Literal["float32", "float16"] = "float32"
    normalisation: Normalisation = Normalisation()
    unlabelled: Unlabelled = Unlabelled()
    adaptation: Adaptation | None = None

    @field_validator("backbones", "tasks", mode="before")
    @classmethod
    def _without_nulls(cls, values: object) -> object:
        """`--set backbones.es=null` takes a language out, and likewise a task."""
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value is not None}

    @field_validator("tasks", mode="before")
    @classmethod
    def _finegrained_has_more_keys(cls, tasks: object) -> object:
        if not isinstance(tasks, dict) or tasks.get(FINEGRAINED) is None:
            return tasks
        section = {FINEGRAINED: tasks[FINEGRAINED]}  # under its name, which errors then show
        return tasks | TypeAdapter(dict[str, FinegrainedRecipe]).validate_python(section)

    @field_validator("tasks")
    @classmethod
    def _known_tasks(cls, tasks: dict[str, TaskRecipe]) -> dict[str, TaskRecipe]:
        for name in tasks:
            if name not in TASK_NAMES:
                raise ValueError(f"unknown task {name!r}. {expected(name, TASK_NAMES)}")
            if name in TASKS and (parent := TASKS[name].parent) and parent.task not in tasks:
                raise ValueError(f"{name} is applied after {parent.task}. Add {parent.task}.")
        return {name: tasks[name] for name in TASK_NAMES if name in tasks}

    @model_validator(mode="after")
    def _share_training(self) -> Self:
        for name, task in self.tasks.items():
            own = task.training.model_dump(exclude_unset=True)
            merged = self.training.model_copy(update=own)
            self.tasks[name] = task.model_copy(update={"training": merged})
        if FINEGRAINED in self.tasks and self.finegrained.training.label_smoothing_factor:
            raise ValueError(
                f"label smoothing is for single-label tasks. Set "
                f"tasks.{FINEGRAINED}.training.label_smoothing_factor to 0."
            )
        return self

    @property
    def finegrained(self) -> FinegrainedRecipe:
        return cast(FinegrainedRecipe, self.tasks[FINEGRAINED])

    @property
    def allows_bf16(self) -> bool:
        """Whether the work that tasks share, the frozen layers and prediction, may use bf16."""
        return all(task.training.bf16 for task in self.tasks.values())

    def part(self, name: str) -> "Recipe":
        """The recipe with only that part's tasks."""
        tasks = {task: settings for task, settings in self.tasks.items() if task in PARTS[name]}
        return self.model_copy(update={"tasks": tasks})
