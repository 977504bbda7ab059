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
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from exist_ensemble.errors import ExistError, accessing, first_line, listed

NOT_TEXT = "it has bytes that are not text in UTF-8. Correct it, or save the file as UTF-8."
UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_CODECS = {"utf_8": "utf_8_sig", "utf_16": "utf_16", "cp1252": "cp1252"}  # in order of preference
_SAMPLE_BYTES = 2**20
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_DAMAGE = (EOFError, BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error)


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
    """It can be read any number of times."""

    is_arriving = False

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

    def lines(self) -> Iterator[str]:
        """With their own endings. One that cannot be decoded is there too: see `is_damaged`."""
        with self.open() as file:
            try:
                yield from TextIOWrapper(file, self._codec, "surrogateescape", newline="")
            except UnicodeError as error:
                raise ExistError(f"{self.path} is damaged UTF-16. Save it as UTF-8.") from error

    def text(self) -> str:
        lines = list(self.lines())
        for number in (n for n, line in enumerate(lines, start=1) if is_damaged(line)):
            raise ExistError(f"{self.path}, line {number}: {NOT_TEXT}")
        return "".join(lines)

    @cached_property
    def _codec(self) -> str:
        """By the first block that is more than ASCII, up to a place where no letter is split."""
        with self.open() as file:
            while (block := file.read(_SAMPLE_BYTES)) and block.isascii():
                pass
            sample = bytearray(block)
            while not sample[-2:].isascii() and (pair := file.read(2)):
                sample += pair
        return codec_of(bytes(sample))


def read_text(path: Path) -> str:
    return InputFile(path).text()


def is_damaged(line: str) -> bool:
    return not line.isascii() and bool(_STRAY_BYTE.search(line))


def codec_of(sample: bytes) -> str:
    # To the library, one stray byte rules UTF-8 out, and every other row's accents would suffer.
    intact = sample.decode(errors="ignore")
    letters = len(intact) - len(intact.encode("ascii", "ignore"))
    if len(sample) - len(intact.encode()) <= 4 * letters and not sample.startswith(UTF_16_MARKS):
        return _CODECS["utf_8"]
    from charset_normalizer import from_bytes

    # Emoji and symbols look like noise, so no reading is ruled out for being messy.
    readings = from_bytes(
        sample, cp_isolation=[*_CODECS], threshold=math.inf, preemptive_behaviour=False
    )
    return _CODECS[min((r.encoding for r in readings), key=[*_CODECS].index, default="utf_8")]


def _only_member(zipped: ZipFile, path: Path) -> str:
    names = [n for n in zipped.namelist() if not re.search(r"(^|/)(\.|$)", n)]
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
