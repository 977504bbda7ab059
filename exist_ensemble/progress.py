"""Progress bars and the log, both on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import current_thread, main_thread
from time import monotonic
from typing import Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

log = logging.getLogger("exist_ensemble")
console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)

_SECONDS_BETWEEN_LINES = 30


def progress_bar(shown: bool = True) -> Progress:
    """A bar with the time left. Without a terminal, it is a line in the log now and then."""
    shown = shown and current_thread() is main_thread()
    if shown and not console.is_terminal:
        return _LoggedProgress(disable=True, speed_estimate_period=10 * _SECONDS_BETWEEN_LINES)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not shown,
    )


class ConsoleHandler(logging.Handler):
    """Prints above a progress bar instead of through it."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage())


@contextmanager
def showing_log() -> Iterator[None]:
    """For long work in a program, such as a notebook, that has not set logging up itself."""
    if log.hasHandlers() or log.level:
        yield
        return
    log.addHandler(handler := ConsoleHandler())
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


class _LoggedProgress(Progress):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._logged_at = monotonic()

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        self.update(task_id, advance=advance)

    def update(self, task_id: TaskID, **changes: Any) -> None:
        super().update(task_id, **changes)
        if (now := monotonic()) - self._logged_at < _SECONDS_BETWEEN_LINES:
            return
        self._logged_at, task = now, next(each for each in self.tasks if each.id == task_id)
        done = f"{task.percentage:.0f}%" if task.total else f"{task.completed:,.0f}"
        left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
        log.info(f"{task.description}: {done}{left}")
