"""The settings of an ensemble beyond the paper's shape: its members, its vote and its data."""

from operator import not_
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from exist_ensemble.recipe.entry import Entry
from exist_ensemble.recipe.sections import (
    LISTED,
    Files,
    LanguageCode,
    LocalPath,
    Normalisation,
    Section,
    Text,
)

MemberName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")]  # it names a folder


class MemberRecipe(Entry):
    """A model for each seed. What is not set here comes from its last task, then the recipe."""

    backbone: LocalPath
    languages: Annotated[tuple[LanguageCode, ...], LISTED] = Field(min_length=1)
    tasks: Annotated[tuple[str, ...], LISTED] = ()
    """By default, all of the ensemble's."""
    normalisation: Normalisation | None = None

    @classmethod
    def _is_idle(cls, key: str, value: object) -> bool:
        """`--set trained_layers` reaches every member, and until format 7 each had all of these."""
        return key in ("trained_layers", "layers", "files_sha256") or (key == "files" and not value)

    @model_validator(mode="after")
    def _votes_with_others(self) -> Self:
        if self.options.is_apart:
            raise ValueError(f"{self.kind} trains a task apart. Give that kind to the task.")
        return self


class Vote(Section):
    method: Literal["majority", "mean", "weighted"] = "majority"
    calibrate: bool = False
    tune_thresholds: bool = False
    threshold_metric: Literal["accuracy", "macro_f1"] = "accuracy"
    """What the threshold of a task with two labels is tuned for."""
    threshold: float | None = Field(default=None, gt=0, lt=1, exclude_if=not_)
    """That threshold, where the held-out rows are unlike the posts that it is for."""

    @model_validator(mode="after")
    def _majority_has_no_threshold(self) -> Self:
        if self.method == "majority" and (self.tune_thresholds or self.threshold):
            raise ValueError("a majority has no threshold. Set vote.method to mean.")
        return self

    @property
    def is_fitted(self) -> bool:
        is_tuned = self.calibrate or self.tune_thresholds or self.threshold is not None
        return self.method == "weighted" or is_tuned


class Extra(Section):
    """More labelled files."""

    files: Files = ()
    """Their rows are trained on, and never held out."""
    validation: Files = ()
    """Their rows are held out, in place of a share of the training file."""
    translations: Files = ()
    """Their rows have the ids of the training file's, whose labels and side they take."""
    descriptions: Annotated[tuple[Text, ...], LISTED] = Field(default=(), exclude_if=not_)
    """Of each post's picture, by its id. Prediction reads them too."""
    without: Files = ()
    """Files, such as the test input, whose texts are taken out of `files`."""
