"""YAML to a validated, frozen `Recipe`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from exist_ensemble.errors import ExistError, expected
from exist_ensemble.files import read_text
from exist_ensemble.tasks import TASKS

BUNDLED = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))}

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
NonNegative = Annotated[float, Field(ge=0)]
LanguageCode = Annotated[str, Field(pattern=r"^[a-z]{2,3}$")]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: object) -> object:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {expected(str(key), cls.model_fields)}")
        return values


class Training(_Section):
    """The `TrainingArguments` that a recipe may set.

    They are listed here, not passed through, because transformers renames and drops arguments
    while a saved recipe has to keep its meaning.
    """

    num_train_epochs: Annotated[float, Field(gt=0)] = 3
    max_steps: Count | Literal[-1] = -1
    per_device_train_batch_size: Count = 32
    per_device_eval_batch_size: Count = 32
    gradient_accumulation_steps: Count = 1
    learning_rate: NonNegative = 5e-5
    lr_scheduler_type: Literal["linear", "cosine", "constant", "constant_with_warmup"] = "linear"
    warmup_steps: NonNegative = 0.1
    optim: Literal["adamw_torch_fused", "adamw_torch", "adafactor"] = "adamw_torch_fused"
    weight_decay: NonNegative = 0.0
    adam_beta1: Share = 0.9
    adam_beta2: Share = 0.999
    adam_epsilon: NonNegative = 1e-8
    max_grad_norm: NonNegative = 1.0
    label_smoothing_factor: Share = 0.0
    metric_for_best_model: Literal["accuracy", "macro_f1"] = "accuracy"
    bf16: bool = True  # this and tf32 apply only where the hardware has them
    tf32: bool = True
    full_determinism: bool = False


class Normalisation(_Section):
    mention: str = "@user"
    url: str = "URL"
    merge_mentions: bool = False


class TaskRecipe(_Section):
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = Field(default=(1,), min_length=1)
    training: Training = Training()

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a repeated seed would train one member twice. Make them differ.")
        return seeds


class Recipe(_Section):
    """Which members to train. Each task's `training` already includes the shared settings."""

    backbones: dict[LanguageCode, Annotated[str, Field(min_length=1)]] = Field(min_length=1)
    training: Training = Field(default=Training(), exclude=True)
    tasks: dict[str, TaskRecipe] = Field(min_length=1)
    trained_layers: Count | None = None
    max_length: Annotated[int, Field(ge=8)] | None = None
    validation_share: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    save_dtype: Literal["float32", "float16"] = "float32"
    normalisation: Normalisation = Normalisation()

    @field_validator("backbones", "tasks", mode="before")
    @classmethod
    def _without_nulls(cls, values: object) -> object:
        """`--set backbones.es=null` takes a language out, and likewise a task."""
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value is not None}

    @field_validator("tasks")
    @classmethod
    def _known_tasks(cls, tasks: dict[str, TaskRecipe]) -> dict[str, TaskRecipe]:
        for name in tasks:
            if name not in TASKS:
                raise ValueError(f"unknown task {name!r}. {expected(name, TASKS)}")
            if (parent := TASKS[name].parent) and parent.task not in tasks:
                raise ValueError(f"{name} is applied after {parent.task}. Add {parent.task}.")
        return {name: tasks[name] for name in TASKS if name in tasks}

    @model_validator(mode="after")
    def _share_training(self) -> Self:
        for name, task in self.tasks.items():
            own = task.training.model_dump(exclude_unset=True)
            merged = self.training.model_copy(update=own)
            self.tasks[name] = task.model_copy(update={"training": merged})
        return self

    @property
    def allows_bf16(self) -> bool:
        """Whether the work that tasks share, the frozen layers and prediction, may use bf16."""
        return all(task.training.bf16 for task in self.tasks.values())


def recipe_text(source: str | Path) -> str:
    """The YAML of a bundled recipe's name, or of a file."""
    path = BUNDLED.get(str(source), Path(source).expanduser())
    if not path.is_file():
        raise ExistError(
            f"The recipe {str(source)!r} is neither a file nor a bundled name. "
            f"{expected(str(source), BUNDLED)}"
        )
    return read_text(path)


def load_recipe(source: str | Path, overrides: Mapping[str, object] | None = None) -> Recipe:
    """A recipe by name or path, with `overrides` set at their dotted keys."""
    values = parse_yaml(recipe_text(source), f"The recipe {source}")
    if not isinstance(values, dict):
        raise ExistError(
            f"The recipe {source} should hold keys such as 'backbones' and 'tasks', but holds "
            "none. Start from `exist-ensemble recipes cpu`."
        )
    # Shared settings go first, so that an override of one task's setting outlasts them.
    ordered = sorted((overrides or {}).items(), key=lambda item: item[0].startswith("tasks"))
    for key, value in ordered:
        _override(values, key, str(value) if isinstance(value, Path) else value)
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        raise ExistError(f"The recipe {source} is not valid: {describe(error)}") from error


def parse_yaml(text: str, what: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ExistError(f"{what} is not valid YAML: {' '.join(str(error).split())}") from error


def describe(error: ValidationError) -> str:
    """The first fault that pydantic found, as one sentence that starts with its dotted key."""
    fault = error.errors()[0]
    key = ".".join(str(part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] != "value_error":
        found = fault["input"]
        message += f", found {found!r:.60}." if isinstance(found, str | int | float) else "."
    return f"{key}: {message}" if key else message


def _override(values: dict[str, Any], key: str, value: object) -> None:
    *sections, last = key.split(".")
    section = values
    for name in sections:
        if not isinstance(section.get(name), dict):
            section[name] = {}
        section = section[name]
    section[last] = value
    if sections == ["training"] and isinstance(values.get("tasks"), dict):
        # Someone who asks for one epoch means every task, even one with epochs of its own.
        for task in values["tasks"].values():
            if isinstance(task, dict) and isinstance(task.get("training"), dict):
                task["training"][last] = value
