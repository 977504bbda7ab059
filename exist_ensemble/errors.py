"""The one error that users see, and the phrases its messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class ExistError(Exception):
    """A mistake that the user can fix. The message says what was expected, found and to do."""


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


@contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    """Report a failed import as an optional dependency that is not installed."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ExistError(
            f"{what} needs {error.name}. Install it with: pip install 'exist-ensemble[{extra}]'"
        ) from error


@contextmanager
def accessing(path: Path, verb: str) -> Iterator[None]:
    """Report the system's refusal to `verb` a path as the user's to fix."""
    try:
        yield
    except OSError as error:
        raise ExistError(
            f"Cannot {verb} {path}: {error.strerror or error}. Check the path and its permissions."
        ) from error
