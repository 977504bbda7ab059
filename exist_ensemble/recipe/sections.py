"""The sections of a recipe that apply to any task."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    field_validator,
    model_validator,
)

from exist_ensemble.errors import expected

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
NonNegative = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
LanguageCode = Annotated[str, Field(pattern=r"^[a-z]{2,3}$")]
Text = Annotated[str, Field(min_length=1)]


def as_label(value: object) -> object:
    """A label as YAML reads it, as text."""
    if isinstance(value, bool):
        raise ValueError("YAML reads a bare yes, no, on or off as true or false. Quote it.")
    return str(value) if isinstance(value, int | float) else value


def _one_or_more(value: object) -> object:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(each) if isinstance(each, Path) else each for each in values]


def _shown(path: str, info: SerializationInfo) -> str:
    return str(info.context(path)) if info.context else path


LISTED = BeforeValidator(_one_or_more)
SWITCH = BeforeValidator(lambda v: ({} if v else None) if isinstance(v, bool) else v)
"""`true` is a section with its defaults, and `false` is none."""
LocalPath = Annotated[Text, PlainSerializer(_shown)]
"""An upload hides it, by dumping the recipe with a function of the path as the `context`."""
Files = Annotated[tuple[LocalPath, ...], LISTED]


def check_keys(keys: Iterable[object], known: Collection[str]) -> None:
    for key in (key for key in keys if key not in known):
        raise ValueError(f"unknown key {key!r}. {expected(str(key), known)}")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: object) -> object:
        check_keys(values if isinstance(values, dict) else (), cls.model_fields)
        return values

    def over(self, shared: Self) -> Self:
        """The `shared` settings, but for those that were set here."""
        return shared.model_copy(update={key: getattr(self, key) for key in self.model_fields_set})


class Training(Section):
    """The `TrainingArguments` that a recipe may set.

    They are listed here, not passed through, because transformers renames and drops arguments
    while a saved recipe has to keep its meaning.
    """

    num_train_epochs: Positive = 3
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
    metric_for_best_model: Literal["accuracy", "macro_f1"] | None = "accuracy"
    """None keeps the last epoch."""
    bf16: bool = True  # this, tf32 and use_mps_device apply only where the hardware has them
    tf32: bool = True
    use_mps_device: bool = False
    full_determinism: bool = False
    report_to: tuple[Text, ...] = Field(default=(), exclude=True)
    """The Trainer's integrations. They change no result, so a run does not record them."""

    @field_validator("report_to", mode="before")
    @classmethod
    def _integrations(cls, names: object) -> object:
        names = names.replace(",", " ").split() if isinstance(names, str) else names or []
        if not isinstance(names, list | tuple):
            return names
        return [name for each in names if (name := str(each).lower()) != "none"]


class Normalisation(Section):
    mention: str = "@user"
    url: str = "URL"
    merge_mentions: bool = False
    hashtag: str | None = None
    """With this word, `#DíaFeliz` becomes the word and `Día Feliz`."""
    emoji_names: Literal["en", "es"] | None = None
    """With a language, an emoji becomes its name between two `emoji`s."""
    plain_forms: bool = True
    """Whether styled letters, unseen characters and handles with a server become plain."""


class Unlabelled(Section):
    """Which unlabelled posts to use: the shortest `posts` with at least `min_words` words."""

    posts: Count = 70_000
    min_words: Count = 7


class Adaptation(Section):
    """Masked-language modelling on the unlabelled posts, before any member is trained."""

    mask_share: Annotated[float, Field(gt=0, lt=1)] = 0.15
    seed: Seed = 0
    training: Training = Training(num_train_epochs=1)


class Augmentation(Section):
    """Noisy copies of the training rows."""

    copies: Annotated[float, Field(gt=0, le=10)] = 0.5
    """Of each row, on average."""
    max_words: Count = 3
    kinds: tuple[Literal["misspellings", "spacing", "look-alikes"], ...] = Field(
        default=("misspellings", "spacing", "look-alikes"), min_length=1
    )
    seed: Seed = 0
