"""How long each member took to train. It is kept apart, since the rest of a run is repeatable."""

import json
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from exist_ensemble.ensemble.member import Member
from exist_ensemble.files import atomic_write
from exist_ensemble.run.folder import RunFolder

TIMING_FILE = "seconds.json"


def record_seconds(folder: RunFolder, member: Member, seconds: float) -> None:
    with FileLock(folder.work / "timing.lock"), atomic_write(folder.path / TIMING_FILE) as draft:
        every = _read(folder.path) | {member.path: round(seconds, 2)}
        draft.write_text(json.dumps(every, indent=2) + "\n", encoding="utf-8")


def training_seconds(run: Path, members: Iterable[Member]) -> float | None:
    """None unless all were timed, as they were not before format 6."""
    every, paths = _read(run), [member.path for member in members]
    return round(sum(every[path] for path in paths), 2) if every.keys() >= {*paths} else None


def _read(run: Path) -> dict[str, float]:
    try:
        return {k: float(v) for k, v in json.loads((run / TIMING_FILE).read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError):  # a run is whole without its times
        return {}
