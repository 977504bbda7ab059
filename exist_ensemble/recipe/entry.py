"""What a task and a member have in common: seeds, training, and a kind with its own options."""

from operator import not_
from typing import Any, ClassVar, Self

from pydantic import Field, SerializeAsAny, field_validator, model_serializer, model_validator

from exist_ensemble.errors import expected
from exist_ensemble.recipe.sections import Section, Seed, Training, check_keys
from exist_ensemble.registry import KINDS, implied_kind, kind_class


class Options(Section):
    """A kind's own keys. A recipe has them beside the general ones of a member or a task."""

    is_keyed: ClassVar[bool] = False
    """Whether the kind finds a post's numbers by its id, and reads no text."""
    is_apart: ClassVar[bool] = False
    """Whether the kind reads its own training files, so that its task is a part of its own."""

    def resolved(self) -> Self:
        """With what a run must record to notice a change, such as a file's hash."""
        return self

    def under(self, trained_layers: int | None) -> Self:
        """With the recipe's `trained_layers`, if the kind has that option and it is not set."""
        is_open = getattr(self, "trained_layers", 0) is None
        if not is_open or "trained_layers" in self.model_fields_set:
            return self
        return self.model_copy(update={"trained_layers": trained_layers})


class Entry(Section):
    kind: str = Field(default="", exclude_if=not_)
    seeds: tuple[Seed, ...] = Field(default=(1,), min_length=1)
    training: Training = Training()
    options: SerializeAsAny[Options] = Options()

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: object) -> object:
        """Those that are not general ones become the kind's `options`."""
        if not isinstance(values, dict):
            return values
        values = {k: v for k, v in values.items() if k not in KINDS or v not in (None, False)}
        if (kind := str(values.get("kind") or implied_kind(values))) and kind not in KINDS:
            raise ValueError(f"unknown kind {kind!r}. {expected(kind, KINDS)}")
        own: type[Options] = kind_class(kind).Options if kind else Options
        general = [key for key in cls.model_fields if key != "options"]
        given = {k: v for k, v in values.items() if k in own.model_fields}
        rest = {k: v for k, v in values.items() if k not in given and not cls._is_idle(k, v)}
        check_keys(rest, [*general, *own.model_fields])
        return rest | {"kind": kind, "options": own.model_validate(given)}

    @classmethod
    def _is_idle(cls, key: str, value: object) -> bool:
        """Whether a kind that lacks this option may be given it all the same."""
        return False

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a repeated seed would train one member twice. Make them differ.")
        return seeds

    @model_serializer(mode="wrap")
    def _flat(self, handler: Any) -> dict[str, Any]:
        values: dict[str, Any] = handler(self)
        values.update(values.pop("options", {}))
        return values
