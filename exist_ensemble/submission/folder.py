"""A submission of any edition: a folder with files for each task, and its zip."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from exist_ensemble.data.files.answer_files import SUBMITTED, read_answer_files
from exist_ensemble.data.files.editions import named_task, year_of_posts
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.posts import Post
from exist_ensemble.errors import ExistError, Option, accessing, listed
from exist_ensemble.files import Output
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log
from exist_ensemble.submission import exist2021, exist2023
from exist_ensemble.tasks import (
    DECLARED,
    EDITIONS,
    LATER_TASKS,
    MEDIA,
    TWEETS,
    Task,
    is_ranked_by_icm,
    tasks_on,
)

_TEAM = re.compile(r"[^\W_](?:[^\W_]|[.-]){0,63}")


@dataclass(frozen=True)
class Submission:
    out: Path
    team: str
    year: int
    tasks: Sequence[Task]
    number: int = 1
    medium: str = TWEETS
    adds: bool = False
    """Whether the files of other tasks stay, where they answer the same posts."""
    overwrite: bool = False
    inputs: Sequence[Path] = ()

    @property
    def folder(self) -> Path:
        return self.out / f"exist{self.year}_{self.team}"

    @property
    def has_scores(self) -> bool:
        return EDITIONS[self.year] is LATER_TASKS

    def prepare(self) -> None:
        """Call it before predicting: it refuses what could not be written or sent."""
        if not _TEAM.fullmatch(self.team):
            raise ExistError(
                f"The team name {listed([self.team])} should be up to 64 letters, digits, hyphens "
                "and dots. Underscores separate the parts of the file names, so use a hyphen "
                "instead."
            )
        if self.number not in (1, 2, 3):
            raise ExistError(f"Expected a run number from 1 to 3, found {self.number}.")
        if self.year not in (years := MEDIA[self.medium]):
            raise ExistError(
                f"EXIST {self.year} has no {self.medium}. Give --edition a year from {years[0]} to "
                f"{years[-1]}."
            )
        for task in self.tasks:
            is_beside = task.name in DECLARED and not self.has_scores
            if not is_beside and task != tasks_on(self.medium, self.year).get(task.name):
                raise ExistError(
                    f"EXIST {self.year} has no {task.name} with the labels "
                    f"{listed(task.labels, 4)} for {self.medium}. Train on that edition's data, or "
                    "write a table with --out FILE.csv."
                )
        with accessing(self.folder, "write"):
            self.out.mkdir(parents=True, exist_ok=True)
            for path in self._of_this_run():
                is_replaced = _task_of(path) in (task.name for task in self.tasks)
                self._output(path if is_replaced else self._aside(path)).check()
            self._archive().check()

    def write(self, answered: Iterable[tuple[Post, Prediction]], work: Path) -> list[Path]:
        """Write this run number, zip the folder, and return the paths written."""
        archive, names = self._archive(), [task.name for task in self.tasks]
        written, ids = list[Path](), set[str]()

        def noted() -> Iterator[tuple[Post, Prediction]]:
            for post, prediction in answered:
                ids.update([post.id] * self.adds)
                yield post, prediction

        def draft_of(start: str) -> Path:
            written.append(self.folder / f"{start}_{self.team}_{self.number}")
            return drafts.enter_context(self._output(written[-1]).written(work))

        with ExitStack() as drafts:
            if self.has_scores:
                exist2023.write_files(draft_of, self.year, self.medium, names, noted())
            else:
                exist2021.write_files(draft_of, self.year, names, noted())
            self.prepare()  # again, so that either every file is replaced or none
        for path in (path for path in self._of_this_run() if path not in written):
            if not (self.adds and _ids_in(path) == ids):
                # It answers other posts or comes from other members, and must not go with these.
                why = "answers other posts" if self.adds else "is not from this run"
                log.warning(f"{path.name} {why}, so it moved to {path.replace(self._aside(path))}.")
        # The organisers have no fine-grained task, so its file stays out of what is sent to them.
        official = [path for path in self._files() if path.name.startswith("task")]
        if not (official or archive.path.exists()):
            return written
        with archive.written(work) as draft, ZipFile(draft, "w", ZIP_DEFLATED) as zipped:
            for path in official:
                zipped.write(path, f"{self.folder.name}/{path.name}")
        return [*written, archive.path]

    def _output(self, path: Path) -> Output:
        return Output(path, "submission", self.overwrite, self.inputs)

    def _archive(self) -> Output:
        """A zip that holds only copies of the folder's files loses nothing, whoever made it."""
        archive = self._output(self.out / f"{self.folder.name}.zip")
        with suppress(OSError, BadZipFile, RuntimeError), ZipFile(archive.path) as zipped:
            files = {f"{self.folder.name}/{path.name}": path for path in self._files()}
            names = (name for name in zipped.namelist() if not name.endswith("/"))
            if all(
                name in files and zipped.read(name) == files[name].read_bytes() for name in names
            ):
                return replace(archive, overwrite=True)
        return archive

    def _files(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*") if SUBMITTED.fullmatch(path.name))

    def _of_this_run(self) -> list[Path]:
        """One folder holds a team's answers for every medium and run number."""
        own = (path for path in self._files() if path.name.endswith(f"_{self.number}"))
        return [path for path in own if (named_task(path)[1] or TWEETS) == self.medium]

    def _aside(self, path: Path) -> Path:
        return self.out / f"{self.folder.name}.{path.name}.earlier"


def year_of(table: Table, test_cases: Collection[str], tasks: Sequence[Task]) -> int:
    """The edition that a file of posts shows, by its keys, its name or its `test_case` column."""
    named = sorted({name.upper() for name in test_cases} - {""})
    years = {f"EXIST{year}": year for year in EDITIONS}
    if table.edition:
        name = " ".join([*named, table.path.name])
        year = year_of_posts(name, table.headers, table.medium or TWEETS)
    elif len(named) > 1 or (named and named[0] not in years):
        raise ExistError(
            f"A submission needs one test_case, from EXIST2021 to EXIST2026; found "
            f"{listed(named)}. Correct the column, or write a table with --out FILE.csv."
        )
    else:
        year = years[named[0]] if named else None if is_ranked_by_icm(tasks[0]) else 2021
    if not year:
        raise ExistError(
            f"{table.path} does not show that it is from an edition of 2023 to 2026, and their "
            "submissions differ.",
            option=Option("say which you are entering", "edition", "YEAR"),
        )
    return year


def _task_of(path: Path) -> str:
    return named_task(path)[0] if path.name.startswith("task") else path.name.partition("_")[0]


def _ids_in(path: Path) -> set[str] | None:
    with suppress(ExistError):
        return {id_ for table in read_answer_files(path).values() for id_ in table.ids()}
    return None
