"""The submission format of EXIST 2021 and 2022: a zipped folder with one file a task."""

import re
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from exist_ensemble.data.delimited import read_headerless
from exist_ensemble.data.posts import Post
from exist_ensemble.data.records import Table
from exist_ensemble.errors import ExistError, accessing, listed
from exist_ensemble.files import drafting
from exist_ensemble.prediction import Prediction, named
from exist_ensemble.progress import log
from exist_ensemble.tasks import TASK_NAMES, TASKS

_EDITIONS = ("EXIST2021", "EXIST2022")
_TEAM = re.compile(r"[^\W_](?:[^\W_]|[.-]){0,63}")
_TASK_FILE = re.compile(rf"({'|'.join(TASK_NAMES)})_.+_\d+")


def submission_folder(out: Path, team: str, test_cases: Collection[str]) -> Path:
    """Where the submission goes. Call it before predicting: it refuses what cannot be written."""
    if not _TEAM.fullmatch(team):
        raise ExistError(
            f"The team name {listed([team])} should be up to 64 letters, digits, hyphens and "
            "dots. Underscores separate the parts of the file names, so use a hyphen instead."
        )
    folder = out / f"{_edition(test_cases).lower()}_{team}"
    with accessing(folder, "write"):
        out.mkdir(parents=True, exist_ok=True)
    return folder


def write_submission(
    folder: Path, answered: Iterable[tuple[Post, Prediction]], work: Path
) -> list[Path]:
    """Write run number 1 of each predicted task, zip the folder, and return the paths written."""
    edition, _, team = folder.name.partition("_")
    paths = {name: folder / f"{name}_{team}_1" for name in TASK_NAMES}
    files: dict[str, TextIO] = {}
    with ExitStack() as opened:
        for post, prediction in answered:
            for name, answer in prediction.labels.items():
                if name not in files:
                    draft = opened.enter_context(drafting(paths[name], beside=work))
                    files[name] = opened.enter_context(
                        draft.open("w", encoding="utf-8", newline="")
                    )
                files[name].write(f"{edition.upper()}\t{post.id}\t{','.join(named(answer))}\n")
    written = [paths[name] for name in files]
    for name, path in paths.items():
        if name not in files and path.exists():
            # It answers other posts or comes from other members, and must not be sent with these.
            earlier = path.replace(folder.with_name(f"{folder.name}.{path.name}.earlier"))
            log.warning(f"This run has no {name}, so its earlier file moved to {earlier}.")
    archive = folder.with_name(f"{folder.name}.zip")
    # The organisers have no multi-label task, so its file stays out of what is sent to them.
    official = [path for path in _task_files(folder.iterdir()) if path.name.startswith((*TASKS,))]
    if not (official or archive.exists()):
        return written
    with drafting(archive, beside=work) as draft, ZipFile(draft, "w", ZIP_DEFLATED) as zipped:
        for path in official:
            zipped.write(path, f"{folder.name}/{path.name}")
    return [*written, archive]


def is_submission(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip" or bool(_task_files([path]))


def read_submission(path: Path) -> dict[str, Table]:
    """Each task's table from one task file, a folder that holds them at any depth, or its zip."""
    if path.suffix.lower() != ".zip":
        return _read_files(path, path.rglob("*") if path.is_dir() else [path])
    try:
        with accessing(path, "read"), ZipFile(path) as zipped, TemporaryDirectory() as folder:
            names = _task_files(Path(name) for name in zipped.namelist())
            files = [Path(zipped.extract(name.as_posix(), folder)) for name in names]
            return {
                task: replace(table, path=path / table.path.name)
                for task, table in _read_files(path, files).items()
            }
    except BadZipFile as error:
        raise ExistError(f"{path} is not a zip file. Give the submission's folder.") from error


def _read_files(source: Path, paths: Iterable[Path]) -> dict[str, Table]:
    files = _task_files(paths)
    tasks = [file.name.partition("_")[0] for file in files]
    if not files or len(set(tasks)) < len(tasks):
        raise ExistError(
            f"{source} should hold one file a task, named like 'task1_team_1', but holds "
            f"{listed(file.name for file in files)}. Name the folder or file to score."
        )
    return {
        task: read_headerless(file, ("test_case", "id", task))
        for task, file in zip(tasks, files, strict=True)
    }


def _task_files(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if _TASK_FILE.fullmatch(path.name))


def _edition(test_cases: Collection[str]) -> str:
    named = sorted({name.upper() for name in test_cases} - {""}) or [_EDITIONS[0]]
    if len(named) > 1 or named[0] not in _EDITIONS:
        raise ExistError(
            f"A submission needs one test_case, {' or '.join(_EDITIONS)}; found {listed(named)}. "
            "Correct the column, or write a table with --out FILE.csv."
        )
    return named[0]
