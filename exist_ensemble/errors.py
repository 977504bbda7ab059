"""The one error that users see, and the phrases its messages share."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial, wraps
from inspect import signature
from pathlib import Path
from typing import ParamSpec, TypeVar

# torch, cuBLAS, onnxruntime and safetensors have their own words for it, and no class in common.
_OUT_OF_MEMORY = re.compile(r"(out of|allocate|not enough) memory|bad_alloc|alloc_failed", re.I)
# Any other flag's argument has its name.
_ARGUMENTS = {"column": "columns", "label": "label_map"}

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Option:
    """A setting that puts a mistake right: `Option("choose one", "column", "text=NAME")`."""

    purpose: str
    """What follows "To"."""
    name: str
    """Its flag, without the hyphens before it."""
    value: str = ""

    def as_flag(self) -> str:
        return f"To {self.purpose}, add --{self.name}{f' {self.value}' * bool(self.value)}."

    def as_argument(self, parameters: Collection[str]) -> str:
        """For a Python function. It is empty if the function has no such parameter."""
        name = _ARGUMENTS.get(self.name, self.name.removeprefix("no-").replace("-", "_"))
        key, is_pair, last = self.value.partition("=")
        value: object = {key: last} if is_pair else self.value or not self.name.startswith("no-")
        if self.name == "label":
            value = {key.partition(".")[0]: {key.partition(".")[2]: last}}
        return f"To {self.purpose}, pass {name}={value!r}." if name in parameters else ""


class ExistError(Exception):
    """A mistake that the user can fix.

    `cause` says what was expected and found. `fix` says what to do, in words that hold for every
    way in. Each way in words the `option` in its own terms, or leaves it out if it has no such one.
    """

    def __init__(self, cause: str, fix: str = "", option: Option | None = None) -> None:
        super().__init__(cause, fix, option)
        self.cause, self.fix, self.option = cause, fix, option
        self._advise: Callable[[Option], str] = Option.as_flag

    def __str__(self) -> str:
        return self.worded(self._advise)

    def worded(self, advise: Callable[[Option], str] = lambda _: "") -> str:
        advice = advise(self.option) if self.option else ""
        return " ".join(filter(None, (self.cause, self.fix, advice)))


def public(function: Callable[P, T]) -> Callable[P, T]:
    """Have a Python function's refusals advise its own arguments, and not a command's flags."""
    advise = partial(Option.as_argument, parameters=tuple(signature(function).parameters))

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except ExistError as error:
            error._advise = advise
            raise

    return call


def listed(names: Iterable[str], most: int = 8) -> str:
    """`'a', 'b' and 3 more`, short enough for one message whatever the input."""
    shown = [repr(name if len(name) <= 60 else name[:57] + "...") for name in names]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest if shown else "none"


def expected(found: str, choices: Iterable[str]) -> str:
    """The valid choices, and the one that `found` was most likely meant to be."""
    choices = list(choices)
    # A name is often typed in another letter case, or without its remark in brackets.
    spellings = {choice.partition(" (")[0].casefold(): choice for choice in choices}
    spellings |= {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(found[:100].casefold(), spellings, n=1)
    guess = f"Did you mean {spellings[nearest[0]]!r}? " if nearest else ""
    return f"{guess}Expected one of {listed(choices, most=30)}."


def first_line(error: Exception) -> str:
    """A library's error without the pages of advice that follow it."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, then those that it was raised from."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


@contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    """Report a failed import as an optional dependency that is not installed."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ExistError(
            f"{what} needs {error.name}.", f"Install it with: pip install 'exist-ensemble[{extra}]'"
        ) from error


@contextmanager
def accessing(path: Path, verb: str) -> Iterator[None]:
    """Report the system's refusal to `verb` a path as the user's to fix."""
    try:
        yield
    except Exception as error:
        # safetensors and tokenizers pass on the system's refusals in Rust's words.
        if isinstance(error, OSError) or re.search(r"\(os error \d+\)$", str(error)):
            cause = getattr(error, "strerror", None) or first_line(error)
            raise ExistError(
                f"Cannot {verb} {path}: {cause}.", "Check the path, its permissions and its disk."
            ) from error
        raise
