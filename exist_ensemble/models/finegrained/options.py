"""The options of the kind `multi-task`. The defaults are Abburi et al.'s."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from exist_ensemble.models.transformer.kind import EncoderOptions
from exist_ensemble.recipe.sections import SWITCH, Count, LocalPath, Positive, Section, Seed, Share

UpToOne = Annotated[float, Field(ge=0, le=1)]


class Hierarchy(Section):
    """Words to sentences to a post, over a frozen backbone."""

    contextual_stream: bool = True
    static_stream: bool = True
    sentence_stream: bool = True
    glove: LocalPath | None = None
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


class MultiTaskOptions(EncoderOptions):
    is_apart = True

    hierarchy: Annotated[Hierarchy | None, SWITCH] = Hierarchy()
    """None fine-tunes the backbone instead."""
    topic_p: Annotated[TopicP | None, SWITCH] = None
    cl_pred: Annotated[ClPred | None, SWITCH] = None
    s_det: Annotated[SDet | None, SWITCH] = None
    l_cor: Annotated[LCor | None, SWITCH] = None
    l_unc: Annotated[LUnc | None, SWITCH] = None
    balance: UpToOne = 1.0
    split_seed: Seed = 22

    @property
    def uses_unlabelled(self) -> bool:
        return bool(self.topic_p or self.cl_pred or self.s_det)
