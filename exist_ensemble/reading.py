"""A file, compressed or not, as bytes or as lines of text."""

import bz2
import codecs
import gzip
import lzma
import math
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, Generic, TypeVar
from zipfile import BadZipFile, ZipFile

from exist_ensemble.errors import ExistError, accessing, first_line, listed

T = TypeVar("T")

MAX_ROW_CHARACTERS = 16_000_000
NOT_TEXT = ExistError("it has bytes that are not text in UTF-8.", "Save the file as UTF-8.")

_CODECS = {"utf_8": "utf_8_sig", "utf_16": "utf_16", "cp1252": "cp1252"}  # in order of preference
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SAMPLE_BYTES = 2**20
_NOT_ASCII = bytes(range(128, 256))
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_DAMAGE = (EOFError, BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error)
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|\0...ftyp|%PDF-", re.DOTALL)


@contextmanager
def _open_zstd(stored: IO[bytes]) -> Iterator[Any]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    # Reddit's dumps have a longer window than zstd accepts by default.
    with zstd.open(stored, options={zstd.DecompressionParameter.window_log_max: 31}) as file:
        try:
            yield file
        except zstd.ZstdError as error:
            raise EOFError(error) from error


@contextmanager
def _open_zip(stored: IO[bytes], path: Path) -> Iterator[Any]:
    with ZipFile(stored) as zipped:
        try:
            file = zipped.open(_only_member(zipped, path))
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise ExistError(f"Cannot open {path}: {first_line(error)}. Unzip it.") from error
        with file:
            yield file


_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
}
COMPRESSED = (*_DECOMPRESSORS, ".zip")


class InputFile:
    is_arriving = False
    """Whether its lines come over time, and only once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def open_stored(self) -> IO[bytes]:
        """Its bytes as they are on the disk."""
        return self.path.open("rb")

    @cached_property
    def suffix(self) -> str:
        """That of the content: `.csv` for `posts.CSV.gz`."""
        suffix = self.path.suffix.lower()
        if suffix == ".zip":
            with _decompressing(self.path), self.open_stored() as stored, ZipFile(stored) as zipped:
                return Path(_only_member(zipped, self.path)).suffix.lower()
        return Path(self.path.stem).suffix.lower() if suffix in COMPRESSED else suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        openers = {**_DECOMPRESSORS, ".zip": partial(_open_zip, path=self.path)}
        opener: Any = openers.get(self.path.suffix.lower(), nullcontext)
        with _decompressing(self.path), self.open_stored() as stored, opener(stored) as file:
            yield file

    def blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            if _PICTURE.match(first := file.read(_SAMPLE_BYTES)):
                raise ExistError(
                    f"{self.path} is a picture, a video or a PDF, and only text is read.",
                    "Choose a file of posts, such as a CSV or a workbook.",
                )
            yield first
            yield from iter(partial(file.read, _SAMPLE_BYTES), b"")


class Peeked(Generic[T]):
    """Items whose first block is kept. The first pass beyond it goes on in the same open file."""

    def __init__(self, read: Callable[[], Iterator[list[T]]]) -> None:
        self._read, self._opened = read, [read()]
        self.head = next(self._opened[0], [])

    def blocks(self) -> Iterator[list[T]]:
        yield self.head
        yield from self._opened.pop() if self._opened else islice(self._read(), 1, None)


class TextLines(Peeked[str]):
    """With their own endings. One that cannot be decoded is there too: see `is_damaged`."""

    def __init__(self, file: InputFile) -> None:
        super().__init__(partial(_whole_lines, file))
        self.file = file

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._within_limit(lambda _: False))

    def text(self) -> str:
        """A JSON document may be one line of any length, but none of its texts may."""
        lines = [*chain.from_iterable(self._within_limit(lambda piece: '"' in piece[-(2**21) :]))]
        for number in (n for n, line in enumerate(lines, start=1) if is_damaged(line)):
            raise ExistError(f"{self.file.path}, line {number}: {NOT_TEXT}")
        return "".join(lines)

    def _within_limit(self, is_exempt: Callable[[str], bool]) -> Iterator[list[str]]:
        before = 0
        for lines in self.blocks():
            if len(longest := max(lines, key=len, default="")) > MAX_ROW_CHARACTERS:
                if not is_exempt(longest):
                    raise oversized(self.file.path, before + lines.index(longest) + 1)
                before -= 1
            before += len(lines)
            yield lines


def read_text(path: Path) -> str:
    return TextLines(InputFile(path)).text()


def is_damaged(line: str) -> bool:
    return not line.isascii() and bool(_STRAY_BYTE.search(line))


def oversized(path: Path, line: int) -> ExistError:
    return ExistError(
        f"{path}, line {line}: a row is over the limit of {MAX_ROW_CHARACTERS:,} characters and "
        "100,000 cells.",
        "Remove or split it.",
    )


def _whole_lines(file: InputFile) -> Iterator[list[str]]:
    """A block at a time. A line that is over the limit comes in pieces, each over it too."""
    held, least = "", 1 if file.is_arriving else 200
    for text in _decoded(file):
        is_full = len(held := held + text) > MAX_ROW_CHARACTERS
        # A file's block waits for the next, so that the head of a small one has its last line.
        is_due = file.is_arriving or len(held) > _SAMPLE_BYTES
        if is_full or (is_due and held.count("\n") >= least and not held.isspace()):
            lines = StringIO(held, newline="").readlines()
            is_open = not lines[-1].endswith("\n") and len(lines[-1]) <= MAX_ROW_CHARACTERS
            held = lines.pop() if is_open else ""
            yield lines
    yield StringIO(held, newline="").readlines()


def _decoded(file: InputFile) -> Iterator[str]:
    """In the encoding of the first block that is more than ASCII."""
    decoder, held = None, b""
    for block in chain(file.blocks(), [b""]):
        # The bytes that end a block may be half of a letter.
        data = held + block
        held = data[len(data.rstrip(_NOT_ASCII)) :][-MAX_ROW_CHARACTERS:] if block else b""
        data = data[: len(data) - len(held)]
        if not (decoder or data.isascii()):
            decoder = codecs.getincrementaldecoder(_codec(data))("surrogateescape")
        try:
            yield decoder.decode(data, not block) if decoder else data.decode()
        except UnicodeError as error:
            raise ExistError(f"{file.path} is damaged UTF-16.", "Save it as UTF-8.") from error


def _codec(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # A byte-order mark says all, and a block of UTF-16 may end within a letter. Emoji and symbols
    # look like noise, so no reading is ruled out for being messy.
    readings = from_bytes(
        next(filter(sample.startswith, _MARKS), sample),
        steps=1,
        cp_isolation=[*_CODECS],
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    return _CODECS[min((r.encoding for r in readings), key=[*_CODECS].index, default="utf_8")]


def _only_member(zipped: ZipFile, path: Path) -> str:
    names = [n for n in zipped.namelist() if not re.search(r"(^|/)(\.|$)", n)]
    names = [n for n in names if re.fullmatch(r"(_chat|.*WhatsApp.*)\.txt", n)] or names
    if len(names) != 1:
        raise ExistError(f"{path} holds {listed(names)}. Unzip it, and name the file or folder.")
    return names[0]


@contextmanager
def _decompressing(path: Path) -> Iterator[None]:
    with accessing(path, "read"):
        try:
            yield
        except _DAMAGE as error:
            raise ExistError(
                f"{path} is cut short, or is not a {path.suffix} file: {first_line(error)}. "
                "Download or copy it again."
            ) from error
