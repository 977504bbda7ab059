"""Tasks that a recipe declares for itself: their labels, and where they hang."""

from collections.abc import Mapping
from dataclasses import replace
from operator import not_
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from exist_ensemble.errors import expected, listed
from exist_ensemble.recipe.entry import Entry
from exist_ensemble.recipe.sections import Section, Text, as_label
from exist_ensemble.tasks import DECLARED, SEXIST, Parent, Refinement, Task
from exist_ensemble.taxonomies import FROM_DATA, TAXONOMIES, check_label_set, labels_of

Label = Annotated[Text, BeforeValidator(as_label)]
LabelOrNone = Annotated[str, BeforeValidator(as_label)]


class Under(Section):
    task: Text
    label: Label
    otherwise: Label = "none"


class TaskRecipe(Entry):
    """Without `labels`, it is the task of that name in the recipe's edition.

    A `kind` and its options are those of the members that it gets from `backbones`.
    """

    labels: tuple[Label, ...] | dict[Label, tuple[Label, ...]] | str = ()
    """Or a taxonomy's name. With `refines`, they are listed under the labels of that task."""
    multi_label: bool = False
    under: Under | None = None
    refines: Text | None = None
    # For a task that is trained apart, these stand for `under` and the recipe's `vote` and `refit`.
    gate: bool = Field(default=False, exclude_if=not_)
    tune_thresholds: bool = Field(default=False, exclude_if=not_)
    retrain: bool = Field(default=False, exclude_if=not_)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not self.labels and (self.multi_label or self.under or self.refines):
            raise ValueError("multi_label, under and refines need the task's own labels. Add them.")
        if bool(self.refines) != isinstance(self.labels, dict):
            raise ValueError("refines goes with labels that are listed under the coarser labels.")
        if self.refines and (self.under or self.multi_label):
            raise ValueError(
                "a task that refines another is single-label, and hangs where it does."
            )
        names = [*TAXONOMIES, *[FROM_DATA] * self.options.is_apart]
        if isinstance(self.labels, str) and self.labels not in names:
            raise ValueError(f"labels: {expected(self.labels, names)} A list of labels works too.")
        return self

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.options.is_keyed:
            raise ValueError(f"{self.kind} needs files, so it belongs under members.")
        if not self.options.is_apart:
            if self.gate or self.tune_thresholds or self.retrain:
                raise ValueError(
                    "for gate, tune_thresholds and retrain, use under, vote and refit."
                )
        elif self.under or not self.multi_label:
            raise ValueError(f"{self.kind} needs labels and multi_label: true, and no under.")
        elif isinstance(self.labels, tuple):
            check_label_set(self.labels, in_one_cell=True)
        return self

    def apart(self, name: str, labels: tuple[str, ...]) -> Task:
        """With the labels that its kind read. Its gate is another part's task."""
        gate = replace(SEXIST, otherwise="") if self.gate else None
        return Task(name, labels, gate, multi_label=True)

    def declared(self, name: str, earlier: Mapping[str, Task]) -> Task:
        if isinstance(self.labels, dict):
            coarse = _earlier(self.refines, earlier)
            if {*self.labels} != {*coarse.classes} or not all(self.labels.values()):
                raise ValueError(f"expected labels under each of {listed(coarse.classes)}.")
            within = [(label, key) for key, labels in self.labels.items() for label in labels]
            classes, keys = zip(*within, strict=True)
            return Task(name, classes, coarse.parent, refines=Refinement(coarse.name, keys))
        classes = labels_of(TAXONOMIES[own]) if isinstance(own := self.labels, str) else own
        if not (under := self.under):
            return Task(name, classes, None, self.multi_label)
        parent = _earlier(under.task, earlier)
        if parent.parent or parent.refines:
            raise ValueError(f"{parent.name} is not at the top. For a third level, use refines.")
        if under.label not in parent.classes:
            raise ValueError(
                f"under.label {under.label!r}. {expected(under.label, parent.classes)}"
            )
        return Task(name, classes, Parent(**under.model_dump()), self.multi_label)


def definitions(tasks: Mapping[str, TaskRecipe], edition: Mapping[str, Task]) -> dict[str, Task]:
    """What each of the ensemble's tasks is, with the edition's first and in its order."""
    own = {name: task for name, task in tasks.items() if task.labels}
    for name in tasks.keys() - own.keys() - edition.keys():
        raise ValueError(
            f"unknown task {name!r}. {expected(name, [*edition, *DECLARED])} Any other task "
            "needs its labels, and task3 needs edition: 2023."
        )
    found = {name: task for name, task in edition.items() if name in tasks and name not in own}
    for name, task in found.items():
        if task.parent and task.parent.task not in found:
            raise ValueError(f"{name} is applied after {task.parent.task}. Add {task.parent.task}.")
    for name, settings in own.items():
        try:
            found[name] = settings.declared(name, found)
            check_label_set(found[name].labels, in_one_cell=settings.multi_label)
        except ValueError as error:
            raise ValueError(f"tasks.{name}: {error}") from error
    return found


def _earlier(name: str | None, earlier: Mapping[str, Task]) -> Task:
    single = {each: task for each, task in earlier.items() if not task.multi_label}
    if name not in single:
        raise ValueError(
            f"{name!r} should be a single-label task that is listed earlier. "
            f"{expected(str(name), single)}"
        )
    return single[name]
