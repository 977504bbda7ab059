"""The files that a folder or a glob names."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from exist_ensemble.errors import ExistError, accessing, listed
from exist_ensemble.progress import log
from exist_ensemble.reading import COMPRESSED

UNFINISHED = "_UNFINISHED"
"""The empty file that marks a folder of answers until its last shard is written."""

_TABLES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".js", ".parquet", ".xlsx")
_NOT_DATA = re.compile(r"[._~]|readme|licen[cs]e", re.IGNORECASE)  # such as Spark's _SUCCESS


def files_of(path: Path, warn: bool = False) -> list[Path]:
    """In name order. A folder's are its tables at any depth."""
    with accessing(path, "read"):
        if path.is_fifo():
            raise ExistError(f"{path} is a pipe, which can be read only once. Give it as -.")
        if path.is_dir():
            if (path / UNFINISHED).exists():
                raise ExistError(
                    f"{path} has only some of its answers. Wait for its prediction, or repeat "
                    "that command; it continues where it stopped."
                )
            return shards_of(path, *tables_in(path), warn)
        if path.exists() or not is_glob(path):
            return [path]
        names = glob.glob(str(path), recursive=True)  # noqa: PTH207 (it may be absolute)
        return shards_of(path, [file for file in map(Path, names) if file.is_file()], [], warn)


def is_glob(path: Path) -> bool:
    return bool(re.search(r"[*?[]", str(path)))


def shards_of(path: Path, files: list[Path], others: list[str], warn: bool) -> list[Path]:
    if warn and files and others:
        log.warning(f"{path}: {listed(others)} left out, as no table is named so.")
    if not files:
        raise ExistError(
            f"{path} has no files to read. A folder's should end in {listed(_TABLES, 9)}."
        )
    return sorted(files)


def tables_in(folder: Path) -> tuple[list[Path], list[str]]:
    """And the names of any other files that might be data."""
    return tables_among(folder, filter(Path.is_file, folder.rglob("*")))


def tables_among(folder: Path, inside: Iterable[Path]) -> tuple[list[Path], list[str]]:
    found = [f for f in inside if not any(map(_NOT_DATA.match, f.relative_to(folder).parts))]
    tables = [file for file in found if file.suffix.lower() in (*_TABLES, *COMPRESSED)]
    return tables, sorted(file.name for file in {*found} - {*tables})
