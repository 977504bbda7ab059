"""Work that is done once and kept on disk, for other seeds, processes and runs."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from huggingface_hub import cached_assets_path

from exist_ensemble.data.posts import content_hash
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.files import atomic_write

_LAYOUT = 1  # raise it when the same inputs are to give something else


def cache_folder(kind: str) -> Path:
    """Where all runs keep that kind of thing."""
    with accessing(Path("$HF_ASSETS_CACHE"), "use the cache folder"):
        return cached_assets_path("exist-ensemble", "cache", kind)


def cache_path(kind: str, *inputs: object) -> Path:
    return named_by(cache_folder(kind), *inputs)


def named_by(folder: Path, *inputs: object) -> Path:
    """The place for what follows from `inputs`, so that stale work is never found."""
    return folder / content_hash(_LAYOUT, *inputs)


def once(path: Path, write: Callable[[Path], object], wait: bool = True) -> Path:
    """Have `write` make the file or folder, unless it exists or another process is making it.

    Unless it may `wait` for that process, the path may not exist yet when it returns.
    """
    with accessing(path, "write"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), blocking=wait):
            if not path.exists():
                with atomic_write(path) as draft:
                    write(draft)
            with suppress(PermissionError):  # a colleague's
                os.utime(path)
    return path


def cache_limit() -> float:
    """In bytes."""
    try:
        return 1e9 * float(given := os.environ.get("EXIST_CACHE_GB") or "10")
    except ValueError as error:
        raise ExistError(f"EXIST_CACHE_GB should be a number, found {given!r}.") from error


def prune_cache(limit: float) -> None:
    """Delete the entries that were used longest ago, until the rest fit in `limit` bytes."""
    with suppress(OSError, ValueError):  # there is no cache, or another process is changing it
        entries = list(cached_assets_path("exist-ensemble", "cache").parent.glob("*/[!.]*"))
        for entry in sorted(entries, key=_last_use, reverse=True):
            limit -= sum(file.stat().st_size for file in (entry, *entry.rglob("*")))
            if limit < 0 and entry.suffix != ".lock":
                with suppress(OSError), FileLock(entry.with_suffix(".lock"), blocking=False):
                    (shutil.rmtree if entry.is_dir() else os.remove)(entry)


def _last_use(entry: Path) -> float:
    """An entry may be a folder of things that were each made `once`."""
    return max(path.stat().st_mtime for path in (entry, *entry.glob("*")))
