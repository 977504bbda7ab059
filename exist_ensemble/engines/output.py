"""The folder of answers, which never holds a row twice."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from pyarrow.fs import FileInfo, FileSelector, FileType, LocalFileSystem

from exist_ensemble.data.files.shards import UNFINISHED
from exist_ensemble.data.files.storage import StoredFile, located
from exist_ensemble.data.posts import content_hash
from exist_ensemble.errors import ExistError, Option, accessing, listed
from exist_ensemble.files import locked

SHARED_ADVICE = "Every node must see the input, the run and the output at the same paths."
ATTEMPTS = 5

_FINISHED = "_SUCCESS"  # as Spark and Hadoop name it
_SHARD = re.compile(r"part-\d+-((?P<source>[0-9a-f]{12})-)?(?P<digest>[0-9a-f]{20})\.parquet")
_OUTDATED = ".outdated"
_DRAFT, _ATTEMPT = ".draft", ".attempt"


def shard_name(index: int, source: StoredFile, digest: str) -> str:
    """`digest` is of all that its rows depend on."""
    return f"part-{index:08}-{_source(source)}-{digest[:20]}.parquet"


class OutputFolder:
    """The shards' names are all that it remembers of a job."""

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
                "the answers.",
                "Choose a new or empty folder.",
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
                self._discard(_DRAFT, _ATTEMPT)
                yield
            finally:
                with suppress(OSError, ExistError):
                    if not any(f.path.endswith(_OUTDATED) for f in self._inside(self._work)):
                        self._filesystem.delete_dir(self._work)
                    if is_new and not self._inside(self._key):
                        self._filesystem.delete_dir(self._key)

    def check_sources(self, names: Collection[str], files: Iterable[StoredFile]) -> None:
        """Refuse a job that would delete the answers to a file which it does not read."""
        wanted, sources = _by_digest(names), {*map(_source, files)}
        for file, shard in self._shards():
            if file.size and shard["digest"] not in wanted and shard["source"] not in sources:
                raise ExistError(
                    f"{self.path} holds the answers to another input, which would be lost.",
                    "Choose another output.",
                    Option("replace them", "overwrite"),
                )

    def begin(self, names: Collection[str]) -> set[str]:
        """Returns those of the shards that are finished. Any other is hidden until `finish`, so
        that a mistaken command that is stopped in time loses nothing."""
        wanted, finished = _by_digest(names), set()
        with accessing(self.path, "write"):
            self._mark(UNFINISHED, instead_of=_FINISHED)
            for file, shard in self._shards():
                target = f"{self._work}/{shard[0]}{_OUTDATED}"
                if file.size and (name := wanted.get(shard["digest"])):  # empty: power failed
                    target = f"{self._key}/{name}"
                    finished.add(name)
                if target != file.path:
                    self._filesystem.move(file.path, target)
        return finished

    @contextmanager
    def attempting(self, action: str) -> Iterator[None]:
        """A worker that dies leaves its mark, so that the fault can be named. Ray cannot tell."""
        with accessing(self.path, "write"):
            if self._filesystem.get_file_info(self._key).type == FileType.NotFound:
                raise ExistError(f"A worker does not find {self.path}.", SHARED_ADVICE)
            marks = (f"{self._work}/{content_hash(action)}.{n}{_ATTEMPT}" for n in range(ATTEMPTS))
            free = (mark for mark in marks if not self._filesystem.get_file_info(mark).is_file)
            if not (mark := next(free, None)):
                raise ExistError(
                    f"{ATTEMPTS} workers died while {action}, perhaps for lack of memory.",
                    "Split that file, or repeat the command with a larger OMP_NUM_THREADS, which "
                    "makes fewer workers.",
                )
            self._filesystem.open_output_stream(mark).close()
        try:
            yield
        finally:
            with suppress(OSError):
                self._filesystem.delete_file(mark)

    @contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """Yields a local path to write. The shard then appears whole or not at all."""
        draft = f"{self._work}/{uuid4().hex}{_DRAFT}"
        with accessing(self.path, "write"), TemporaryDirectory() as folder:
            yield (shard := Path(folder, name))
            with self._filesystem.open_output_stream(draft) as stream:
                stream.write(shard.read_bytes())
            self._filesystem.move(draft, f"{self._key}/{name}")

    def finish(self, names: Collection[str]) -> None:
        if missing := {*names} - {each.base_name for each in self._inside(self._key)}:
            raise ExistError(
                f"{self.path} lacks {listed(sorted(missing), most=2)}, which the workers wrote.",
                f"{SHARED_ADVICE} Then repeat the command.",
            )
        self._discard(_OUTDATED)
        with accessing(self.path, "write"):
            self._mark(_FINISHED, instead_of=UNFINISHED)

    def _shards(self) -> list[tuple[FileInfo, re.Match[str]]]:
        """Outdated ones too."""
        files = (*self._inside(self._key), *self._inside(self._work))
        found = ((f, _SHARD.fullmatch(f.base_name.removesuffix(_OUTDATED))) for f in files)
        return [(file, shard) for file, shard in found if shard]

    def _discard(self, *endings: str) -> None:
        with accessing(self.path, "write"):
            for file in self._inside(self._work):
                if file.path.endswith(endings):
                    self._filesystem.delete_file(file.path)

    def _inside(self, key: str) -> list[FileInfo]:
        with accessing(self.path, "read"):
            return [*self._filesystem.get_file_info(FileSelector(key, allow_not_found=True))]

    def _mark(self, name: str, instead_of: str) -> None:
        if self._filesystem.get_file_info(other := f"{self._key}/{instead_of}").is_file:
            self._filesystem.move(other, f"{self._key}/{name}")
        else:
            self._filesystem.open_output_stream(f"{self._key}/{name}").close()


def _source(file: StoredFile) -> str:
    return content_hash(file.key)[:12]


def _by_digest(names: Iterable[str]) -> dict[str, str]:
    return {shard["digest"]: shard[0] for shard in map(_SHARD.fullmatch, names) if shard}
