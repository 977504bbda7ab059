"""A spreadsheet in; its progress, and then its answers, out."""

import asyncio
import json
import re
from base64 import b64encode
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import OnDisk, Record
from exist_ensemble.data.posts import Post, stream_posts
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.inference.files import Options, answer_columns, open_posts
from exist_ensemble.inference.screening import Screening
from exist_ensemble.reading import InputFile
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.serve.batcher import Batcher, Job, is_one_batch
from exist_ensemble.serve.limits import Limits
from exist_ensemble.serve.logs import diverted_log, log_failure
from exist_ensemble.submission.table import TYPED, Answered, write_table

SUFFIXES = (".xlsx", ".csv", ".tsv", ".txt", ".json", ".jsonl")

_EXPANSION = 10  # the most that a workbook may unzip to, in units of the limit on a file
_PROGRESS_SECONDS = 0.25
_PIECE_BYTES = 2**18
_COLUMN_FLAG = re.compile(r"--column (text=NAME|or --where)")
_OTHER_FLAG = re.compile(r", or [\w ]+ --[\w =-]+(?=\.$)|(?<=\.) [\w ,]+ --[\w ;-]+\.$")


class _Uploaded(InputFile):
    """Its path is only the name that messages show."""

    def __init__(self, name: str, content: bytes) -> None:
        super().__init__(Path(name))
        self._content = content

    def open_stored(self) -> IO[bytes]:
        return BytesIO(self._content)


class Upload:
    """Making one reads every row, so that a file which cannot be answered is refused first."""

    def __init__(
        self, name: str, content: bytes, column: str, manifest: Manifest, limits: Limits
    ) -> None:
        _check(name, content, limits)
        reading = ReadOptions({"text": column} if column.strip() else {}, keep_going=True)
        self._manifest, self._options = manifest, Options(reading=reading, keep_columns=True)
        self._done, self._is_abandoned = 0, False

        def records() -> Iterator[Record]:
            for number, record in enumerate(table.records):
                if number == limits.rows:
                    raise ExistError(f"A file may have up to {limits.rows:,} rows. Split {name}.")
                is_long = len(record.cells["text"]) > limits.body
                fault = f"its text has more than {limits.body:,} characters."
                yield record.rejected(fault, keep_going=True) if is_long else record

        try:
            with diverted_log():
                table = open_posts(_Uploaded(name, content), manifest, self._options)
                self._table = replace(table, records=OnDisk(records))
                self._rows = self._table.count_rows()
        except ExistError as error:
            raise ExistError(_reworded(str(error))) from error

    async def events(self, batcher: Batcher, suffix: str) -> AsyncIterator[str]:
        """JSON Lines. The service keeps nothing, and stops when its client leaves."""
        work = asyncio.get_running_loop().run_in_executor(None, self._write, batcher, suffix)
        try:
            while not work.done():
                yield _line(rows=self._rows, done=self._done)
                await asyncio.wait([work], timeout=_PROGRESS_SECONDS)
            content, notes = work.result()
        except Exception as error:  # the status has been sent
            yield _line(error=str(error) if isinstance(error, ExistError) else log_failure(error))
            return
        finally:
            self._is_abandoned = True
            work.cancel()
        for start in range(0, len(content), _PIECE_BYTES):
            yield _line(data=b64encode(content[start : start + _PIECE_BYTES]).decode())
        yield _line(rows=self._rows, done=self._done, notes=notes)

    def _write(self, batcher: Batcher, suffix: str) -> tuple[bytes, list[str]]:
        with diverted_log() as notes, TemporaryDirectory() as folder:
            columns = answer_columns(self._table, self._manifest, self._options, suffix in TYPED)
            out = Path(folder, f"answers{suffix}")
            write_table(out, columns, self._answered(batcher), out.parent)
            return out.read_bytes(), notes

    def _answered(self, batcher: Batcher) -> Answered:
        """A batch at a time, so that other requests get their turns."""
        screening = Screening(self._manifest, keep_going=True)
        posts = (replace(each, fault=_reworded(each.fault)) for each in stream_posts(self._table))
        for batch in _batches(screening.screened(posts)):
            if self._is_abandoned:
                return
            sound = [post for post in batch if not post.fault]
            job = Job([post.text for post in sound], [post.language for post in sound])
            predictions = iter(batcher.submit(job, is_accepted=True).result())
            yield from ((post, None if post.fault else next(predictions)) for post in batch)
            self._done += len(batch)
        screening.report()


def _batches(posts: Iterable[Post]) -> Iterator[list[Post]]:
    batch: list[Post] = []
    for post in posts:
        if batch and not is_one_batch([each.text for each in (*batch, post)]):
            yield batch
            batch = []
        batch.append(post)
    yield batch


def _reworded(message: str) -> str:
    """The readers advise flags of the command line, which the page does not have."""
    return _OTHER_FLAG.sub("", _COLUMN_FLAG.sub("the field 'Column'", message))


def _check(name: str, content: bytes, limits: Limits) -> None:
    if (suffix := Path(name).suffix.lower()) not in SUFFIXES:
        raise ExistError(
            f"Expected a file that ends in one of {listed(SUFFIXES)}, found {listed([name])}. "
            "Save it as one of those."
        )
    if suffix == ".xlsx":
        with suppress(BadZipFile), ZipFile(BytesIO(content)) as book:  # the reader names that fault
            if sum(each.file_size for each in book.infolist()) > (most := _EXPANSION * limits.file):
                raise ExistError(f"{name} unzips to more than {most:,} bytes. Split it.")


def _line(**event: Any) -> str:
    return json.dumps(event) + "\n"
