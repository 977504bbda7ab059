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

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".js", ".parquet", *WORKBOOKS)
_NOT_DATA = re.compile(r"[._~]|readme|licen[cs]e", re.IGNORECASE)  # such as Spark's _SUCCESS


def files_of(path: Path, warn: bool = False, writing: Path | None = None) -> list[Path]:
    """In name order. A folder's are its tables at any depth.

    `writing` is the resolved folder of the caller's own answers, which may be unfinished.
    """
    with accessing(path, "read"):
        if path.is_fifo():
            raise ExistError(f"{path} is a pipe, which can be read only once. Give it as -.")
        if path.is_dir():
            files, others = tables_in(path)
        elif path.exists() or not is_glob(path):
            return [path]
        else:
            names = glob.glob(str(path), recursive=True)  # noqa: PTH207 (it may be absolute)
            files, others = [file for file in map(Path, names) if file.is_file()], []
        folders = {path, *(file.parent for file in files)}
        check_finished({f.resolve() for f in folders if (f / UNFINISHED).exists()}, writing)
        return shards_of(path, files, others, warn)


def check_finished(marked: set[Path], writing: Path | None) -> None:
    """Refuse the folders that have the file `UNFINISHED`."""
    for folder in sorted(marked - {writing}):
        raise ExistError(
            f"{folder} has only some of its answers.",
            "Wait for its prediction, or repeat that command; it continues where it stopped.",
        )


def is_glob(path: Path) -> bool:
    return bool(re.search(r"[*?[]", str(path)))


def shards_of(path: Path, files: list[Path], others: list[str], warn: bool) -> list[Path]:
    if warn and files and others:
        log.warning(f"{path}: {listed(others)} left out, as no table is named so.")
    if not files:
        raise ExistError(
            f"{path} has no files to read. A folder's should end in {listed(SUFFIXES, 12)}."
        )
    return sorted(files)


def tables_in(folder: Path) -> tuple[list[Path], list[str]]:
    """And the names of any other files that might be data."""
    return tables_among(folder, filter(Path.is_file, folder.rglob("*")))


def tables_among(folder: Path, inside: Iterable[Path]) -> tuple[list[Path], list[str]]:
    found = [f for f in inside if not any(map(_NOT_DATA.match, f.relative_to(folder).parts))]
    tables = [file for file in found if file.suffix.lower() in (*SUFFIXES, *COMPRESSED)]
    return tables, sorted(file.name for file in {*found} - {*tables})
