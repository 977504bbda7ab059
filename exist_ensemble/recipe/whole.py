"""A whole recipe, and the groups of tasks that it is trained in."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from exist_ensemble.errors import expected, listed
from exist_ensemble.recipe.declared import Label, LabelOrNone, TaskRecipe, definitions
from exist_ensemble.recipe.ensemble import Extra, MemberName, MemberRecipe, Vote
from exist_ensemble.recipe.sections import (
    LISTED,
    Adaptation,
    Augmentation,
    Count,
    LanguageCode,
    LocalPath,
    Normalisation,
    Section,
    Text,
    Training,
    Unlabelled,
)
from exist_ensemble.registry import implied_kind, kind_class
from exist_ensemble.tasks import DECLARED, EDITIONS, ENSEMBLE, TASKS, Task, tasks_on

_NOT_TASKS = ("id", "text", "language", "test_case")
_ENSEMBLE_KEYS = {
    "members": {},
    "holdout": "own",
    "vote": Vote(),
    "extra": Extra(),
    "edition": 2021,
    "medium": "tweets",
    "soft_labels": False,
    "refit": False,
    "annotators": {},
    "language_order": (),
}
"""The keys that do not reach a task that is trained apart, with their defaults."""


class Recipe(Section):
    """Which members to train. Each task and member already includes the settings it inherits."""

    backbones: dict[LanguageCode, LocalPath] = Field(default_factory=dict)
    members: dict[MemberName, MemberRecipe] = Field(default_factory=dict)
    training: Training = Field(default=Training(), exclude=True)
    edition: int = 2021
    """The first edition of EXIST with the tasks that declare no labels of their own."""
    medium: Literal["tweets", "memes", "videos"] = "tweets"
    tasks: dict[MemberName, TaskRecipe] = Field(min_length=1)
    soft_labels: bool = False
    annotators: dict[Text, Annotated[tuple[Label, ...], LISTED]] = Field(default_factory=dict)
    """Whose answers make the labels: the values of each trait. By default, everyone's."""
    columns: dict[Text, LabelOrNone] = Field(default_factory=dict)
    header: bool = True
    quotes: bool | None = None
    label_map: dict[Text, dict[Label, LabelOrNone]] = Field(default_factory=dict)
    where: dict[Text, Annotated[tuple[Label, ...], LISTED]] = Field(default_factory=dict)
    trained_layers: Count | None = None
    int8_frozen_layers: bool = False
    """On a CPU that would otherwise compute them in fp32."""
    max_length: Annotated[int, Field(ge=8)] | None = None
    windows: Count = 1
    """How many times `max_length` tokens of a text an encoder reads."""
    holdout: Literal["own", "common"] | int = "own"
    """Each member's own split, one split for all, or a number of folds."""
    validation_share: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    refit: bool = False
    vote: Vote = Vote()
    extra: Extra = Extra()
    save_dtype: Literal["float32", "float16"] = "float32"
    normalisation: Normalisation = Normalisation()
    language_detector: Literal["words", "langdetect"] = "words"
    language_order: Annotated[tuple[LanguageCode, ...], LISTED] = Field(
        default=(), exclude_if=lambda order: not order
    )
    """The first takes the posts with no words. By default, as the recipe names them."""
    unlabelled: Unlabelled = Unlabelled()
    adaptation: Adaptation | None = None
    augmentation: Augmentation | None = None

    @field_validator("holdout", mode="before")
    @classmethod
    def _a_holdout(cls, value: object) -> object:
        if value not in ("own", "common", *range(2, 21)):
            raise ValueError(f"expected own, common, or 2 to 20 folds; found {value!r:.60}.")
        return value

    @field_validator("backbones", "members", "columns", "where", "annotators", mode="before")
    @classmethod
    def _without_nulls(cls, values: object) -> object:
        """`--set backbones.es=null` takes a language out, and likewise a member or a task."""
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value is not None}

    @field_validator("edition", mode="before")
    @classmethod
    def _first_with_its_tasks(cls, year: object) -> object:
        if year not in [*EDITIONS]:
            raise ValueError(f"expected a year from 2021 to 2026, found {year!r:.60}.")
        return min(each for each, tasks in EDITIONS.items() if tasks is EDITIONS[year])

    @field_validator("tasks", mode="before")
    @classmethod
    def _with_declarations(cls, tasks: object) -> object:
        if not isinstance(tasks, dict):
            return tasks
        return {
            name: {**DECLARED.get(name, {}), **task} if isinstance(task, dict) else task
            for name, task in tasks.items()
            if task is not None
        }

    @model_validator(mode="after")
    def _complete_tasks(self) -> Self:
        for name in (name for name in self.tasks if name in _NOT_TASKS or "_scores" in name):
            raise ValueError(f"tasks.{name}: predictions have a column of that name. Rename it.")
        if ENSEMBLE in self.apart:
            raise ValueError(f"tasks.{ENSEMBLE}: a run has another part of that name. Rename it.")
        for name in [*self.definitions, *self.apart]:
            task = self.tasks.pop(name)
            training, options = task.training.over(self.training), task.options
            self.tasks[name] = task.model_copy(
                update={"training": training, "options": options.under(self.trained_layers)}
            )
        return self

    @model_validator(mode="after")
    def _complete_members(self) -> Self:
        tasks = list(self.definitions)
        for key, default in () if tasks else _ENSEMBLE_KEYS.items():
            if getattr(self, key) not in (default, getattr(self.group(self.apart[0]), key)):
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
            seeds = member.seeds if "seeds" in member.model_fields_set else last.seeds
            self.members[name] = member.model_copy(
                update={"seeds": seeds, "options": member.options.under(self.trained_layers)}
                | {"tasks": served, "training": member.training.over(last.training)}
                | {"normalisation": (own := member.normalisation) and own.over(self.normalisation)}
            )
        return self

    @model_validator(mode="after")
    def _can_answer(self) -> Self:
        if not (self.backbones or (self.members and not any(t.kind for t in self.tasks.values()))):
            raise ValueError("backbones: Field required. Name one, as in backbones: {en: NAME}.")
        for code, name in self.backbones.items():
            if kind_class(implied_kind({"backbone": name})).Options.is_keyed:
                raise ValueError(f"backbones.{code} needs files, so it belongs under members.")
        for task in self.definitions:
            served = (m.languages for m in self.members.values() if task in m.tasks)
            if left := sorted({*self.languages}.difference(self.backbones, *served)):
                raise ValueError(f"no member answers {task} in {listed(left)}. Add one.")
        if self.extra.validation and self.holdout != "common":
            raise ValueError("extra.validation is held out by every member. Set holdout to common.")
        if self.refit and isinstance(self.holdout, int):
            raise ValueError("with folds, every row is learned already. Set refit to false.")
        if self.vote.is_fitted and self.holdout == "own":
            raise ValueError(
                "weights, calibration and thresholds are fitted on rows that every member holds "
                "out. Set holdout to common, or to a number of folds."
            )
        return self

    @property
    def definitions(self) -> dict[str, Task]:
        """The ensemble's tasks, with parents first."""
        together = {name: task for name, task in self.tasks.items() if not task.options.is_apart}
        return definitions(together, tasks_on(self.medium, self.edition))

    @property
    def apart(self) -> list[str]:
        """The tasks that are each a group of their own, beside the ensemble."""
        return [name for name, task in self.tasks.items() if task.options.is_apart]

    @property
    def keyed(self) -> list[str]:
        """The members that find a post's numbers by its id."""
        return [name for name, member in self.members.items() if member.options.is_keyed]

    @property
    def has_2021_tasks(self) -> bool:
        return all(task == TASKS.get(name) for name, task in self.definitions.items())

    @property
    def languages(self) -> list[str]:
        named = (language for member in self.members.values() for language in member.languages)
        return list(dict.fromkeys([*self.language_order, *self.backbones, *named]))

    @property
    def allows_bf16(self) -> bool:
        """Whether the work that tasks share, the frozen layers and prediction, may use bf16."""
        return all(task.training.bf16 for task in (*self.tasks.values(), *self.members.values()))

    @property
    def asks_for_mps(self) -> bool:
        return any(
            each.training.use_mps_device for each in (*self.tasks.values(), *self.members.values())
        )

    def group(self, name: str) -> "Recipe":
        """The recipe with only that group's tasks."""
        if name not in self.apart:
            return self.model_copy(update={"tasks": {n: self.tasks[n] for n in self.definitions}})
        task = self.tasks[name]
        vote = Vote(method="mean", tune_thresholds=task.tune_thresholds)
        own = {"tasks": {name: task}, "holdout": "common", "vote": vote, "refit": task.retrain}
        return self.model_copy(update=_ENSEMBLE_KEYS | own)
