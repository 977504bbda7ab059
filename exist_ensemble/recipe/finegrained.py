"""The settings of the multi-label task. The defaults are Abburi et al.'s."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from exist_ensemble.errors import expected
from exist_ensemble.recipe.sections import (
    Count,
    Positive,
    Section,
    Seed,
    Share,
    TaskRecipe,
    as_label,
)
from exist_ensemble.taxonomies import FROM_DATA, TAXONOMIES, check_label_set

UpToOne = Annotated[float, Field(ge=0, le=1)]


class Hierarchy(Section):
    """Words to sentences to a post, over a frozen backbone."""

    contextual_stream: bool = True
    static_stream: bool = True
    sentence_stream: bool = True
    glove: str | None = None
    lstm_size: Count = 300
    attention_size: Count = 600
    dropout: Share = 0.25
    max_words: Count = 35
    max_sentences: Count = 16

    @model_validator(mode="after")
    def _has_a_stream(self) -> Self:
        if not (self.contextual_stream or self.static_stream or self.sentence_stream):
            raise ValueError("all three streams are off. Switch at least one on.")
        return self

    @property
    def glove_file(self) -> str | None:
        return self.glove if self.static_stream else None


class TopicP(Section):
    weight: Positive = 0.3
    topics: Annotated[int, Field(ge=2)] = 10
    loss: Literal["mse", "kl"] = "mse"
    epochs: Count = 20


class ClPred(Section):
    weight: Positive = 0.1
    clusters: Annotated[int, Field(ge=2)] = 7


class SDet(Section):
    weight: Positive = 0.1
    keywords: tuple[str, ...] = Field(default=("i", "we", "he"), min_length=1)


class LCor(Section):
    weight: Positive = 0.05
    threshold: UpToOne = 0.05


class LUnc(Section):
    weight: Positive = 0.01


class FinegrainedRecipe(TaskRecipe):
    labels: str | tuple[str, ...] = "sexism-23"
    gate: bool = False
    hierarchy: Hierarchy | None = Hierarchy()
    """None fine-tunes the backbone instead."""
    topic_p: TopicP | None = None
    cl_pred: ClPred | None = None
    s_det: SDet | None = None
    l_cor: LCor | None = None
    l_unc: LUnc | None = None
    balance: UpToOne = 1.0
    tune_thresholds: bool = False
    retrain: bool = False
    split_seed: Seed = 22

    @field_validator("hierarchy", "topic_p", "cl_pred", "s_det", "l_cor", "l_unc", mode="before")
    @classmethod
    def _switched(cls, value: object) -> object:
        """`true` is the section with its defaults, and `false` is none."""
        return ({} if value else None) if isinstance(value, bool) else value

    @field_validator("labels", mode="before")
    @classmethod
    def _numbers_as_text(cls, labels: object) -> object:
        return [*map(as_label, labels)] if isinstance(labels, list) else labels

    @field_validator("labels")
    @classmethod
    def _usable(cls, labels: str | tuple[str, ...]) -> str | tuple[str, ...]:
        if isinstance(labels, str):
            if labels not in (names := (*TAXONOMIES, FROM_DATA)):
                raise ValueError(f"{expected(labels, names)} A list of labels works too.")
        else:
            check_label_set(labels, in_one_cell=True)
        return labels

    @property
    def uses_unlabelled(self) -> bool:
        return bool(self.topic_p or self.cl_pred or self.s_det)
