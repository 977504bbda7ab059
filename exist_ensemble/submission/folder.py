"""A submission of any edition: a folder with files for each task, and its zip."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from exist_ensemble.data.answer_files import SUBMITTED
from exist_ensemble.data.editions import named_task
from exist_ensemble.data.posts import Post
from exist_ensemble.errors import ExistError, accessing, listed
from exist_ensemble.files import atomic_write
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log
from exist_ensemble.submission import exist2021, exist2023
from exist_ensemble.tasks import (
    EDITIONS,
    FINEGRAINED,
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
    number: int = 1
    medium: str = TWEETS

    @property
    def folder(self) -> Path:
        return self.out / f"exist{self.year}_{self.team}"

    @property
    def has_scores(self) -> bool:
        return EDITIONS[self.year] is LATER_TASKS

    def prepare(self, tasks: Sequence[Task]) -> None:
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
        for task in tasks:
            is_beside = task.name == FINEGRAINED and not self.has_scores
            if not is_beside and task != tasks_on(self.medium, self.year).get(task.name):
                raise ExistError(
                    f"EXIST {self.year} has no {task.name} with the labels "
                    f"{listed(task.labels, 4)} for {self.medium}. Train on that edition's data, or "
                    "write a table with --out FILE.csv."
                )
        with accessing(self.folder, "write"):
            self.out.mkdir(parents=True, exist_ok=True)

    def write(self, answered: Iterable[tuple[Post, Prediction]], work: Path) -> list[Path]:
        """Write this run number, zip the folder, and return the paths written."""
        run = f"{self.team}_{self.number}"
        if self.has_scores:
            written = exist2023.write_files(
                self.folder, self.year, self.medium, run, answered, work
            )
        else:
            written = exist2021.write_files(self.folder, self.year, run, answered, work)
        files = sorted(path for path in self.folder.iterdir() if SUBMITTED.fullmatch(path.name))
        # One folder holds a team's answers for every medium.
        for path in (path for path in files if (named_task(path)[1] or TWEETS) == self.medium):
            if path not in written and path.name.endswith(f"_{self.number}"):
                # It answers other posts or comes from other members, and must not go with these.
                earlier = path.replace(self.out / f"{self.folder.name}.{path.name}.earlier")
                task = path.name.removesuffix(f"_{self.team}_{self.number}")
                log.warning(f"This run has no {task}, so its earlier file moved to {earlier}.")
        archive = self.out / f"{self.folder.name}.zip"
        # The organisers have no fine-grained task, so its file stays out of what is sent to them.
        official = [path for path in files if path.exists() and path.name.startswith("task")]
        if not (official or archive.exists()):
            return written
        with (
            atomic_write(archive, beside=work) as draft,
            ZipFile(draft, "w", ZIP_DEFLATED) as zipped,
        ):
            for path in official:
                zipped.write(path, f"{self.folder.name}/{path.name}")
        return [*written, archive]


def year_of(test_cases: Collection[str], tasks: Sequence[Task]) -> int:
    """The edition that a `test_case` column names, or else the usual one for these tasks."""
    named = sorted({name.upper() for name in test_cases} - {""})
    years = {f"EXIST{year}": year for year in EDITIONS}
    if len(named) > 1 or (named and named[0] not in years):
        raise ExistError(
            f"A submission needs one test_case, from EXIST2021 to EXIST2026; found "
            f"{listed(named)}. Correct the column, or write a table with --out FILE.csv."
        )
    if named:
        return years[named[0]]
    return 2025 if is_ranked_by_icm(tasks[0]) else 2021
