"""A kind whose work is a script, for a worker to import. It records where and with whom it ran."""

import json
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from exist_ensemble import ExistError
from exist_ensemble.progress import log


@dataclass
class Scripted:
    name: str
    folder: Path
    acts: list[str]
    """What it does at each try, the last for ever."""
    memory: float = 0
    waits_for: int = 0
    """How many tries, of any job, must have begun before it acts."""
    training_cost: float = 1

    def training_memory(self, _):
        return self.memory

    def prepare(self, _):
        attempt = len([*self.folder.glob(f"{self.name}-*.json")])
        beside = sorted(path.stem for path in self.folder.glob("*.running"))
        (running := self.folder / f"{self.name}.running").touch()
        seen = {key: os.environ.get(key) for key in ("CUDA_VISIBLE_DEVICES", "WORLD_SIZE")}
        record = seen | {"pid": os.getpid(), "beside": beside}
        (self.folder / f"{self.name}-{attempt}.json").write_text(json.dumps(record))
        print("A library prints.")  # noqa: T201
        log.warning("Every worker says this.")
        deadline = time.monotonic() + 120
        while len([*self.folder.glob("*.json")]) < self.waits_for and time.monotonic() < deadline:
            time.sleep(0.02)
        running.unlink()
        match self.acts[min(attempt, len(self.acts) - 1)]:
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "fill the card":
                raise RuntimeError("CUDA out of memory.")
            case "refuse":
                raise ExistError("That cannot be learned.")
            case "crash":
                raise KeyError("a bug")
            case "hang":
                time.sleep(120)
