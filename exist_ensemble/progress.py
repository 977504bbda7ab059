"""Progress bars and the log, both on standard error."""

import logging
from threading import current_thread, main_thread

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

log = logging.getLogger("exist_ensemble")
console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)


def progress_bar(shown: bool = True) -> Progress:
    """A bar with the time left. It is drawn only on a terminal or in a notebook."""
    shown = shown and current_thread() is main_thread()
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
        disable=not (shown and (console.is_terminal or console.is_jupyter)),
    )
