"""The settings of an ensemble beyond the paper's shape: its members, its vote and its data."""

from operator import not_
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from exist_ensemble.recipe.sections import (
    Count,
    LanguageCode,
    Normalisation,
    Section,
    TaskRecipe,
    Text,
)

MemberName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")]  # it names a folder
KEYED = ("embeddings", "probabilities")


def _one_or_more(value: object) -> object:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(each) if isinstance(each, Path) else each for each in values]


LISTED = BeforeValidator(_one_or_more)


class MemberRecipe(TaskRecipe):
    """A model for each seed. What is not set here comes from its last task, then the recipe."""

    backbone: Text
    languages: Annotated[tuple[LanguageCode, ...], LISTED] = Field(min_length=1)
    tasks: Annotated[tuple[str, ...], LISTED] = ()
    """By default, all of the ensemble's."""
    trained_layers: Annotated[int, Field(ge=0)] | None = None
    """With 0, only a linear head on the encoder's mean state is fitted."""
    layers: Count | None = None
    """How many of the backbone's layers to keep, from the bottom. By default, all."""
    normalisation: Normalisation | None = None
    files: Annotated[tuple[Text, ...], LISTED] = ()
    """With the user's own numbers for each id."""
    files_sha256: str = ""
    """Training fills it in, so that a change to those files is a change of member."""

    @model_validator(mode="after")
    def _keyed_has_files(self) -> Self:
        if bool(self.files) != (self.backbone in KEYED):
            raise ValueError(
                "files goes with backbone: embeddings or backbone: probabilities. Give both."
            )
        return self


class Vote(Section):
    method: Literal["majority", "mean", "weighted"] = "majority"
    calibrate: bool = False
    tune_thresholds: bool = False
    threshold_metric: Literal["accuracy", "macro_f1"] = "accuracy"
    """What the threshold of a task with two labels is tuned for."""

    @model_validator(mode="after")
    def _majority_has_no_threshold(self) -> Self:
        if self.method == "majority" and self.tune_thresholds:
            raise ValueError("a majority has no threshold to tune. Set vote.method to mean.")
        return self

    @property
    def is_fitted(self) -> bool:
        return self.method == "weighted" or self.calibrate or self.tune_thresholds


class Extra(Section):
    """More labelled files."""

    files: Annotated[tuple[Text, ...], LISTED] = ()
    """Their rows are trained on, and never held out."""
    validation: Annotated[tuple[Text, ...], LISTED] = ()
    """Their rows are held out, in place of a share of the training file."""
    translations: Annotated[tuple[Text, ...], LISTED] = ()
    """Their rows have the ids of the training file's, whose labels and side they take."""
    descriptions: Annotated[tuple[Text, ...], LISTED] = Field(default=(), exclude_if=not_)
    """Of each post's picture, by its id. Prediction reads them too."""
    without: Annotated[tuple[Text, ...], LISTED] = ()
    """Files, such as the test input, whose texts are taken out of `files`."""
