"""Keeping what clients send out of the log."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from logging import LogRecord
from traceback import format_tb

from exist_ensemble.progress import log

_diverted = ContextVar[list[str] | None]("diverted", default=None)


@contextmanager
def diverted_log() -> Iterator[list[str]]:
    """What this thread would log, which is about a client's input and may quote it."""
    log.addFilter(_is_logged)
    previous = _diverted.set(messages := list[str]())
    try:
        yield messages
    finally:
        _diverted.reset(previous)


def log_failure(error: BaseException) -> str:
    """Without its message, which may quote a post. Returns what to tell the client."""
    stack = "".join(format_tb(error.__traceback__)).rstrip()
    log.error(f"A request failed with {type(error).__name__}, at:\n{stack}")
    return "The service failed on this request. Its log says where."


def _is_logged(record: LogRecord) -> bool:
    if (messages := _diverted.get()) is not None:
        messages.append(record.getMessage())
    return messages is None
