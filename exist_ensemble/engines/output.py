"""The folder of answers, which never holds a row twice."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pyarrow.fs import FileInfo, FileSelector, FileType, LocalFileSystem

from exist_ensemble.data.files.shards import UNFINISHED
from exist_ensemble.data.storage import StoredFile, located
from exist_ensemble.errors import ExistError, accessing, listed
from exist_ensemble.files import locked

SHARED_ADVICE = "Every node must see the input, the run and the output at the same paths."

_FINISHED = "_SUCCESS"  # as Spark and Hadoop name it
_ATTEMPTS = 5  # Ray would repeat for ever a shard that kills its worker
_DRAFT = ".draft"
_SHARD = re.compile(r"part-\d+-(?P<digest>[0-9a-f]{20})\.parquet")
_SET_ASIDE = re.compile(r"(?P<digest>[0-9a-f]{20})\.outdated")


def shard_name(index: int, digest: str) -> str:
    return f"part-{index:08}-{digest[:20]}.parquet"


class OutputFolder:
    """A shard's name has its place in the order, and a digest of all that its rows depend on."""

    def __init__(self, name: str) -> None:
        self._filesystem, self._key = located(name)
        self._work, self.path = f"{self._key}/.partial", Path(self._key)

    def holds(self, file: StoredFile) -> bool:
        path = Path(file.key)
        return path.parent == self.path and bool(_SHARD.fullmatch(path.name))

    def check(self) -> None:
        """Refuse a folder whose other files would be read as answers."""
        with accessing(self.path, "read"):
            is_file = self._filesystem.get_file_info(self._key).is_file
        if is_file or self.path.suffix.lower() in (".jsonl", ".csv", ".tsv", ".xlsx"):
            raise ExistError(
                f"--engine ray writes Parquet shards, so --out should be a folder, not {self.path}."
            )
        names = sorted(each.base_name for each in self._inside(self._key))
        if others := [n for n in names if not (n.startswith((".", "_")) or _SHARD.fullmatch(n))]:
            raise ExistError(
                f"--out {self.path} already holds {listed(others, most=3)}, which would mix with "
                "the answers. Choose a new or empty folder."
            )

    @contextmanager
    def opened(self) -> Iterator[None]:
        """On a disk it is locked too. Object stores have no locks."""
        is_local = isinstance(self._filesystem, LocalFileSystem)
        refusal = f"Another prediction is writing to {self.path}. Wait for it, or choose another."
        with accessing(self.path, "write"):
            is_new = self._filesystem.get_file_info(self._key).type == FileType.NotFound
            self._filesystem.create_dir(self._work)
        with locked(Path(self._work), refusal) if is_local else nullcontext():
            try:
                yield
            finally:
                with suppress(OSError, ExistError):
                    if not any(_SET_ASIDE.fullmatch(f.base_name) for f in self._inside(self._work)):
                        self._filesystem.delete_dir(self._work)
                    if is_new and not self._inside(self._key):
                        self._filesystem.delete_dir(self._key)

    def begin(self, names: Collection[str]) -> set[str]:
        """Returns those of the shards that are finished. Any other is hidden until `finish`, so
        that a mistaken command that is stopped in time loses nothing."""
        wanted = {match["digest"]: match[0] for match in map(_SHARD.fullmatch, names) if match}
        finished = set()
        with accessing(self.path, "write"):
            self._mark(UNFINISHED, instead_of=_FINISHED)
            for file in (*self._inside(self._key), *self._inside(self._work)):
                if match := _SHARD.fullmatch(file.base_name) or _SET_ASIDE.fullmatch(
                    file.base_name
                ):
                    target = f"{self._work}/{match['digest']}.outdated"
                    if file.size and (name := wanted.get(match["digest"])):  # empty: power failed
                        target = f"{self._key}/{name}"
                        finished.add(name)
                    if target != file.path:
                        self._filesystem.move(file.path, target)
                elif file.path.startswith(self._work) and file.path.endswith(_DRAFT):
                    self._filesystem.delete_file(file.path)
        return finished

    def has(self, name: str) -> bool:
        with accessing(self.path, "read"):
            if self._filesystem.get_file_info(self._key).type == FileType.NotFound:
                raise ExistError(f"A worker does not find {self.path}. {SHARED_ADVICE}")
            return bool(self._filesystem.get_file_info(f"{self._key}/{name}").is_file)

    @contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """Yields a local path to write. The shard then appears whole or not at all."""
        drafts = (f"{self._work}/{name}.{attempt}{_DRAFT}" for attempt in range(_ATTEMPTS))
        with accessing(self.path, "write"), TemporaryDirectory() as folder:
            free = (each for each in drafts if not self._filesystem.get_file_info(each).is_file)
            if not (draft := next(free, None)):
                raise ExistError(
                    f"{_ATTEMPTS} workers died while answering {name}, perhaps for lack of memory. "
                    "Repeat the command with a larger OMP_NUM_THREADS, which makes fewer workers."
                )
            self._filesystem.open_output_stream(draft).close()  # it stays if this worker dies
            yield (shard := Path(folder, name))
            with self._filesystem.open_output_stream(draft) as stream:
                stream.write(shard.read_bytes())
            self._filesystem.move(draft, f"{self._key}/{name}")

    def finish(self, names: Collection[str]) -> None:
        if missing := {*names} - {each.base_name for each in self._inside(self._key)}:
            raise ExistError(
                f"{self.path} lacks {listed(sorted(missing), most=2)}, which the workers wrote. "
                f"{SHARED_ADVICE} Then repeat the command."
            )
        with accessing(self.path, "write"):
            for file in self._inside(self._work):
                if _SET_ASIDE.fullmatch(file.base_name):
                    self._filesystem.delete_file(file.path)
            self._mark(_FINISHED, instead_of=UNFINISHED)

    def _inside(self, key: str) -> list[FileInfo]:
        with accessing(self.path, "read"):
            return [*self._filesystem.get_file_info(FileSelector(key, allow_not_found=True))]

    def _mark(self, name: str, instead_of: str) -> None:
        if self._filesystem.get_file_info(other := f"{self._key}/{instead_of}").is_file:
            self._filesystem.move(other, f"{self._key}/{name}")
        else:
            self._filesystem.open_output_stream(f"{self._key}/{name}").close()
