"""Train the study's members, and keep the processor time that each took in RUN/seconds.json."""

import json
import logging
import time
from pathlib import Path

import typer

import exist_ensemble
from exist_ensemble.progress import log

SECONDS_FILE = "seconds.json"


class Stopwatch(logging.Handler):
    """A backbone's first member also pays for the frozen layers, which its other seeds reuse."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._last = path, time.process_time()

    def emit(self, record: logging.LogRecord) -> None:
        print(message := record.getMessage(), flush=True)
        member, finished, _ = message.partition(": kept epoch")
        if finished:
            seconds = json.loads(self._path.read_text()) if self._path.exists() else {}
            seconds[member] = round(time.process_time() - self._last, 1)
            self._path.write_text(json.dumps(seconds))
        if finished or message.startswith("Computing the frozen layers"):  # not the start-up
            self._last = time.process_time()


def main(train: Path, run: Path) -> None:
    log.setLevel(logging.INFO)
    log.addHandler(Stopwatch(run / SECONDS_FILE))
    exist_ensemble.train(train, run=run, recipe=Path(__file__).with_name("recipe.yaml"))


if __name__ == "__main__":
    typer.run(main)
