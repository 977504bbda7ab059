"""A whole recipe, and the parts that it is trained in."""

from typing import Annotated, Literal, Self, cast

from pydantic import Field, SerializeAsAny, TypeAdapter, field_validator, model_validator

from exist_ensemble.errors import expected, listed
from exist_ensemble.recipe.ensemble import Extra, MemberName, MemberRecipe, Vote
from exist_ensemble.recipe.finegrained import FinegrainedRecipe
from exist_ensemble.recipe.sections import (
    Adaptation,
    Count,
    LanguageCode,
    Normalisation,
    Section,
    TaskRecipe,
    Text,
    Training,
    Unlabelled,
)
from exist_ensemble.tasks import FINEGRAINED, PARTS, TASK_NAMES, TASKS

_ENSEMBLE_KEYS = {"members": {}, "holdout": "own", "vote": Vote(), "extra": Extra()}
"""The keys that the multi-label task has no use for, with their defaults."""


class Recipe(Section):
    """Which members to train. Each task and member already includes the settings it inherits."""

    backbones: dict[LanguageCode, Text] = Field(default_factory=dict)
    members: dict[MemberName, MemberRecipe] = Field(default_factory=dict)
    training: Training = Field(default=Training(), exclude=True)
    tasks: dict[str, SerializeAsAny[TaskRecipe]] = Field(min_length=1)
    trained_layers: Count | None = None
    max_length: Annotated[int, Field(ge=8)] | None = None
    holdout: Literal["own", "common"] | int = "own"
    """Each member's own split, one split for all, or a number of folds."""
    validation_share: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    vote: Vote = Vote()
    extra: Extra = Extra()
    save_dtype: Literal["float32", "float16"] = "float32"
    normalisation: Normalisation = Normalisation()
    unlabelled: Unlabelled = Unlabelled()
    adaptation: Adaptation | None = None

    @field_validator("holdout", mode="before")
    @classmethod
    def _a_holdout(cls, value: object) -> object:
        if value not in ("own", "common", *range(2, 21)):
            raise ValueError(f"expected own, common, or 2 to 20 folds; found {value!r:.60}.")
        return value

    @field_validator("backbones", "members", "tasks", mode="before")
    @classmethod
    def _without_nulls(cls, values: object) -> object:
        """`--set backbones.es=null` takes a language out, and likewise a member or a task."""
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
            merged = task.training.over(self.training)
            self.tasks[name] = task.model_copy(update={"training": merged})
        if FINEGRAINED in self.tasks and self.finegrained.training.label_smoothing_factor:
            raise ValueError(
                f"label smoothing is for single-label tasks. Set "
                f"tasks.{FINEGRAINED}.training.label_smoothing_factor to 0."
            )
        return self

    @model_validator(mode="after")
    def _complete_members(self) -> Self:
        tasks = [name for name in self.tasks if name in TASKS]
        for key, default in _ENSEMBLE_KEYS.items():
            if not tasks and getattr(self, key) != default:
                raise ValueError(f"{key} applies to task1 and task2, which this recipe lacks.")
        for name, member in self.members.items():
            if name in self.backbones:
                raise ValueError(
                    f"members.{name} would share backbones.{name}'s folder. Rename it."
                )
            for task in member.tasks:
                if task not in tasks:
                    raise ValueError(f"members.{name}.tasks: {task!r}. {expected(task, tasks)}")
            served = tuple(task for task in tasks if task in (member.tasks or tasks))
            last = self.tasks[served[-1]]
            inherited = {"seeds": last.seeds, "trained_layers": self.trained_layers}
            self.members[name] = member.model_copy(
                update={key: inherited[key] for key in inherited.keys() - member.model_fields_set}
                | {"tasks": served, "training": member.training.over(last.training)}
            )
        return self

    @model_validator(mode="after")
    def _can_answer(self) -> Self:
        if not (self.backbones or (self.members and FINEGRAINED not in self.tasks)):
            raise ValueError("backbones: Field required. Name one, as in backbones: {en: NAME}.")
        for task in (name for name in self.tasks if name in TASKS):
            served = (m.languages for m in self.members.values() if task in m.tasks)
            if left := sorted({*self.languages}.difference(self.backbones, *served)):
                raise ValueError(f"no member answers {task} in {listed(left)}. Add one.")
        if self.vote.is_fitted and self.holdout == "own":
            raise ValueError(
                "weights, calibration and thresholds are fitted on rows that every member holds "
                "out. Set holdout to common, or to a number of folds."
            )
        return self

    @property
    def languages(self) -> list[str]:
        named = (language for member in self.members.values() for language in member.languages)
        return list(dict.fromkeys([*self.backbones, *named]))

    @property
    def finegrained(self) -> FinegrainedRecipe:
        return cast(FinegrainedRecipe, self.tasks[FINEGRAINED])

    @property
    def allows_bf16(self) -> bool:
        """Whether the work that tasks share, the frozen layers and prediction, may use bf16."""
        return all(task.training.bf16 for task in (*self.tasks.values(), *self.members.values()))

    def part(self, name: str) -> "Recipe":
        """The recipe with only that part's tasks."""
        tasks = {task: settings for task, settings in self.tasks.items() if task in PARTS[name]}
        unused = _ENSEMBLE_KEYS if name == FINEGRAINED else {}
        return self.model_copy(update={"tasks": tasks, **unused})
