"""Writing a file so that it appears whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from exist_ensemble.errors import ExistError, accessing


@contextmanager
def atomic_write(path: Path, beside: Path | None = None) -> Iterator[Path]:
    """Yield a hidden path to write, which is renamed to `path` if the block succeeds.

    `beside` is a folder on the same file system to hold the draft, by default `path`'s own.
    """
    with accessing(path, "write"):
        if path.is_symlink():
            path, beside = path.resolve(), None
        scratch = beside or path.parent
        scratch.mkdir(parents=True, exist_ok=True)
        for other in scratch.glob(".draft-*/"):  # one whose lock is free has lost its writer
            with suppress(OSError), _owning(other):
                pass
        with _owning(folder := scratch / f".draft-{uuid4().hex}"):
            folder.mkdir(0o700)
            yield (draft := folder / path.name)
            follow_umask(folder)
            if path.exists():
                shutil.copymode(path, draft)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)


def follow_umask(folder: Path) -> None:
    """Give every file the mode of a new one. safetensors writes for the owner alone."""
    (new := folder / uuid4().hex).touch()  # reading the umask would change it for other threads
    for file in filter(Path.is_file, folder.rglob("*")):
        with suppress(PermissionError):  # a file system without modes
            shutil.copymode(new, file)
    new.unlink()


@contextmanager
def locked(folder: Path, refusal: str) -> Iterator[None]:
    """Keep other writers out of a folder. The system frees the lock when its holder dies."""
    lock = FileLock(folder / ".lock", blocking=False)
    with accessing(folder, "write"):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout as error:
            raise ExistError(refusal) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Hold the lock of a draft's folder, and then delete both."""
    (lock := FileLock(f"{folder}.lock", blocking=False)).acquire()
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
