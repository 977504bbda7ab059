"""A parameter that stands for several options, which typer has no way to declare."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Group:
    """In `Annotated[T, Group(build)]`: the options are `build`'s parameters, and it returns a T."""

    build: Callable[..., Any]


def flattened(function: Callable[..., Any]) -> Callable[..., Any]:
    """With each group's options in its place. A path's `~` is expanded, which make leaves as is."""
    options, builders = list[Parameter](), dict[str, Callable[..., Any]]()
    for name, parameter in signature(function).parameters.items():
        marks = getattr(parameter.annotation, "__metadata__", ())
        if group := next((mark for mark in marks if isinstance(mark, Group)), None):
            builders[name] = flattened(group.build)
            options += signature(builders[name]).parameters.values()
        else:
            options.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    @wraps(function, updated=())
    def call(**given: Any) -> Any:
        built = {
            name: build(**{option: given.pop(option) for option in signature(build).parameters})
            for name, build in builders.items()
        }
        return function(**built, **{name: _expanded(value) for name, value in given.items()})

    call.__signature__ = Signature(options)  # type: ignore[attr-defined]
    call.__annotations__ = {option.name: option.annotation for option in options}
    return call


def _expanded(value: object) -> object:
    if isinstance(value, list):
        return [*map(_expanded, value)]
    return value.expanduser() if isinstance(value, Path) else value
