"""Paths and URIs, as files that any node of a cluster can open."""

import re
from io import BufferedReader
from pathlib import Path
from typing import IO
from urllib.parse import quote

from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow import ArrowException
from pyarrow.fs import FileSelector, FileSystem, FileType, LocalFileSystem

from exist_ensemble.data.files.shards import (
    UNFINISHED,
    check_finished,
    files_of,
    is_glob,
    shards_of,
    tables_among,
)
from exist_ensemble.errors import ExistError, accessing, first_line
from exist_ensemble.reading import InputFile

_URI = re.compile(r"([a-z][a-z\d+]+://[^/?]*)([^?]*)(.*)", re.DOTALL)
_BLOCK_BYTES = 2**20


class StoredFile(InputFile):
    """`path` names it in messages, and `key` finds it from any working directory."""

    def __init__(self, path: Path, key: str, filesystem: FileSystem | None = None) -> None:
        super().__init__(path)
        self.key, self._filesystem = key, filesystem

    def open_stored(self) -> IO[bytes]:
        if self._filesystem is None:
            return Path(self.key).open("rb")
        return BufferedReader(self._filesystem.open_input_file(self.key), _BLOCK_BYTES)


def located(name: str) -> tuple[FileSystem, str]:
    """The file system of a path or a URI, and the path within it."""
    if not (uri := _URI.fullmatch(name)):
        return LocalFileSystem(), Path(name).expanduser().resolve().as_posix()
    try:
        filesystem, key = FileSystem.from_uri(uri[1] + quote(uri[2], safe="/%") + uri[3])
    except (ArrowException, OSError, ValueError, ImportError) as error:
        raise ExistError(f"pyarrow cannot open that URI: {first_line(error)}") from error
    return filesystem, key.rstrip("/") or key


def input_files(source: str, writing: Path | None = None) -> tuple[Path, list[StoredFile]]:
    """The input's name and its shards. A URI goes by its path, since the rest may be secret.

    A folder of answers has to be finished, unless it is the one that the caller is `writing`.
    """
    if not _URI.fullmatch(source):
        path = Path(source).expanduser()
        files = files_of(path, warn=True, writing=writing)
        return path, [StoredFile(file, file.resolve().as_posix()) for file in files]
    filesystem, key = located(source)
    with accessing(path := Path(key), "read"):
        kind = filesystem.get_file_info(key).type
        if kind == FileType.Directory:
            inside = filesystem.get_file_info(FileSelector(key, recursive=True))
            keys = {Path(each.path): each.path for each in inside if each.is_file}
            check_finished({file.parent for file in keys if file.name == UNFINISHED}, writing)
            files = shards_of(path, *tables_among(path, keys), warn=True)
        elif kind == FileType.NotFound and is_glob(path):
            found = ArrowFSWrapper(filesystem).glob(key, detail=True)
            keys = {Path(name): name for name, each in found.items() if each["type"] == "file"}
            files = shards_of(path, [f for f in keys if not f.name.startswith(".")], [], warn=True)
            marks = [*{f"{file.parent.as_posix()}/{UNFINISHED}" for file in files}]
            found = filesystem.get_file_info(marks)
            check_finished({Path(mark.path).parent for mark in found if mark.is_file}, writing)
        else:
            keys, files = {path: key}, [path]
    return path, [StoredFile(file, keys[file], filesystem) for file in files]
