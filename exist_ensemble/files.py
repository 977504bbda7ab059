"""Writing a file so that it appears whole or not at all, and takes the place of nobody's work."""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from exist_ensemble.errors import ExistError, Option, accessing, listed

OVERWRITE = Option("replace it", "overwrite")

_LEFT_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Output:
    """A file or folder that a user asked for.

    It replaces only an unedited output of its own kind, or with `overwrite` anything but an input.
    Formats such as CSV have no place for a mark, so each output's checksum is kept in the user's
    state folder. Where that is lost, the output counts as edited.
    """

    path: Path
    kind: str
    """As a message names it: "table of answers", "sample", "report"."""
    overwrite: bool = False
    inputs: Sequence[Path] = ()
    """The files that the command reads."""

    def check_suffix(self, suffixes: Collection[str], fix: str = "") -> None:
        with accessing(self.path, "write"):
            is_folder = self.path.is_dir()
        if self.path.suffix.lower() not in suffixes or is_folder:
            raise ExistError(
                f"--out should be a file that ends in {listed(suffixes)}, found {self.path}.", fix
            )

    def check(self) -> None:
        """Call it before the work too, so that a refusal costs nothing."""
        with accessing(self.path, "write"):
            files = _files_in(self.path)
            inputs = [path for path in self.inputs if files and path.exists()]
            for file in (file for file in files if any(map(file.samefile, inputs))):
                raise ExistError(
                    f"{file} is an input, which would be lost.", "Choose another output."
                )
            for file in (file for file in files if not (self.overwrite or self._is_own(file))):
                raise ExistError(
                    f"{file} would be lost: it has been edited, or was not written here as "
                    f"{'part of ' * (file != self.path)}a {self.kind}.",
                    "Choose another output.",
                    OVERWRITE,
                )

    @contextmanager
    def written(self, beside: Path | None = None) -> Iterator[Path]:
        """As `atomic_write`. A folder takes the place of the whole earlier one."""
        with atomic_write(self.path, beside) as draft:
            yield draft
            self.check()  # someone may have saved it meanwhile
            with suppress(OSError, RuntimeError):  # no home folder, or one that is read-only
                for record in map(self._record, _files_in(draft)):
                    record.parent.mkdir(parents=True, exist_ok=True)
                    record.touch()
            if draft.is_dir() and self.path.exists():
                self.path.resolve().replace(draft.with_name(uuid4().hex))

    def _is_own(self, file: Path) -> bool:
        with suppress(OSError, RuntimeError):
            return not file.stat().st_size or self._record(file).exists()
        return False

    def _record(self, file: Path) -> Path:
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, lambda: hashlib.sha256(self.kind.encode()))
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
        return Path(state, "exist-ensemble", "outputs", digest.hexdigest())


@dataclass(frozen=True)
class Page:
    """An HTML file and the folder of its figures and tables, which are replaced together."""

    file: Output

    @property
    def folder(self) -> Output:
        path = self.file.path
        return replace(self.file, path=path.with_name(f"{path.stem}-files"))

    def check(self) -> None:
        self.file.check_suffix((".html", ".htm"))
        self.file.check()
        self.folder.check()

    @contextmanager
    def written(self) -> Iterator[tuple[Path, Path]]:
        """Yield drafts of the page and of its folder."""
        with self.file.written() as page, self.folder.written() as folder:
            folder.mkdir()
            yield page, folder
            self.file.check()  # before its folder is replaced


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


def _files_in(path: Path) -> list[Path]:
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file() and file.name not in _LEFT_BY_FILE_BROWSERS]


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
