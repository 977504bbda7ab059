"""The process that reads one uploaded file and writes its answers, within a limit on its memory.

A file that exhausts or crashes a library ends only this process. It takes a `Job` on standard
input, and sends in turn: `Read`; batches of posts, for each of which it takes their predictions;
and the file of answers. `Refused` or `Crashed` may come in place of any.
"""

import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import format_tb
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from exist_ensemble.answers.kept import Survey
from exist_ensemble.answers.schema import Columns
from exist_ensemble.answers.writing import check_rows, write_table
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.layout import ColumnError, Layout
from exist_ensemble.data.files.records import Record, Table
from exist_ensemble.data.posts import Post, open_input, stream_posts
from exist_ensemble.errors import ExistError, causes, is_out_of_memory
from exist_ensemble.prediction import Prediction
from exist_ensemble.reading import COMPRESSED, InputFile
from exist_ensemble.serve.limits import Limits

# A supervisor signals every process, but the service ends this one once its file is finished.
PROGRAM = f"""import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)
from {__name__} import main; main()"""
LENGTH_BYTES = 8  # before each message that it sends

_BATCH_POSTS = 64
_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class Job:
    name: str
    content: bytes
    reading: ReadOptions
    columns: Columns
    suffix: str
    """Of the file of answers."""
    limits: Limits


@dataclass(frozen=True)
class Read:
    rows: int
    layout: Layout


@dataclass(frozen=True)
class Refused:
    message: str
    candidates: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Crashed:
    where: str


class _Uploaded(InputFile):
    """Its path is only the name that messages show."""

    def __init__(self, name: str, content: bytes) -> None:
        super().__init__(Path(name))
        self._content = content

    def open_stored(self) -> IO[bytes]:
        return BytesIO(self._content)


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # which would hold the posts
        with suppress(ValueError):  # where the system's limit is lower still
            resource.setrlimit(resource.RLIMIT_DATA, (job.limits.memory, job.limits.memory))
    try:
        table, columns = checked(job)
        _send(Read(table.count_rows(), table.layout))
        _send(_answers(table, columns, job))
    except BaseException as error:  # a panic in a Rust library is no Exception
        _send(_outcome_of(error, job))


def checked(job: Job) -> tuple[Table, Columns]:
    """Every row is read, so that a file which cannot be answered is refused before any work."""
    file, numbers, survey = _Uploaded(job.name, job.content), count(1), Survey()

    def watch(record: Record) -> None:
        if next(numbers) > job.limits.rows:
            cause = f"A file may have up to {job.limits.rows:,} rows, and {job.name} has more."
            raise ExistError(cause, "Split it.")
        survey.add(record)

    _check_unpacked(file, job.limits.unpacked)
    table = open_input(file, (), job.reading, watch)
    check_rows(Path(f"answers{job.suffix}"), table.count_rows())
    kept = survey.kept(table, [task.name for task in job.columns.tasks])
    return table, replace(job.columns, kept=kept)


def too_large(job: Job) -> Refused:
    return Refused(f"{job.name} needs more memory than one file may have. Split it.")


def without_message(error: BaseException) -> str:
    """For the log, as its message may quote a post."""
    return f"{type(error).__name__}, at:\n{''.join(format_tb(error.__traceback__)).rstrip()}"


def _check_unpacked(file: InputFile, most: int) -> None:
    size = 0
    with suppress(BadZipFile), ZipFile(file.open_stored()) as zipped:  # as most workbooks are
        size = sum(each.file_size for each in zipped.infolist())
    if not size and file.path.suffix.lower() in COMPRESSED:
        with file.open() as content:
            while size <= most and (block := content.read(_BLOCK_BYTES)):
                size += len(block)
    if size > most:
        raise ExistError(f"{file.path} unpacks to more than {most:,} bytes.", "Split it.")


def _answers(table: Table, columns: Columns, job: Job) -> bytes:
    """Nothing is on the disk until the last post has its answer."""
    posts, packed = stream_posts(table), []
    while batch := list(islice(posts, _BATCH_POSTS)):
        _send([job.limits.bounded(replace(post, given={})) for post in batch])
        predictions: Sequence[Prediction] = pickle.load(sys.stdin.buffer)
        packed.append(pickle.dumps((batch, predictions)))  # far smaller than the objects

    def answered() -> Iterator[tuple[Post, Prediction]]:
        for each in packed:
            yield from zip(*pickle.loads(each), strict=True)

    with TemporaryDirectory() as folder:
        out = Path(folder, f"answers{job.suffix}")
        write_table(out, columns, answered(), for_person=True)
        return out.read_bytes()


def _outcome_of(error: BaseException, job: Job) -> Refused | Crashed:
    # A reader may take a library's lack of memory for damage. Its own words may quote a post.
    others = (each for each in causes(error) if not isinstance(each, ExistError))
    if any(isinstance(each, Exception) and is_out_of_memory(each) for each in others):
        return too_large(job)
    if isinstance(error, ColumnError) and error.candidates:
        unasked = f"Choose the column of {job.name} that holds the posts."
        return Refused(error.cause if job.reading.columns else unasked, error.candidates)
    if isinstance(error, ExistError):
        return Refused(error.worded())
    if isinstance(error, ModuleNotFoundError):  # the small install lacks some formats' libraries
        return Refused(f"This service needs {error.name} to read {job.name}. Save it as CSV.")
    return Crashed(without_message(error))


def _send(message: Any) -> None:
    packed = pickle.dumps(message)
    sys.stdout.buffer.writelines([len(packed).to_bytes(LENGTH_BYTES), packed])
    sys.stdout.buffer.flush()
