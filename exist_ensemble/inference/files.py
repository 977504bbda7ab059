"""Predict a file of any size into a submission or a table."""

import filecmp
import shutil
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from exist_ensemble.answers.kept import Survey
from exist_ensemble.answers.schema import Columns
from exist_ensemble.answers.writing import SUFFIXES, TABLE, check_rows, write_table
from exist_ensemble.data.files.announcing import log_layout
from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions
from exist_ensemble.data.files.records import Record, RowError, Table
from exist_ensemble.data.files.shards import files_of
from exist_ensemble.data.posts import (
    SAMPLE_NOTICE,
    content_hash,
    open_input,
    sample_test,
    stream_posts,
)
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.errors import ExistError, Option, accessing, expected
from exist_ensemble.files import Output, locked
from exist_ensemble.inference.loop import answer_all
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import AnswerOptions, Predictor
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.progress import log
from exist_ensemble.reading import InputFile
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.submission.folder import Submission, year_of
from exist_ensemble.tasks import EDITIONS, Task

KEEP_GOING = Option("leave such rows unanswered", "keep-going")


@dataclass(frozen=True)
class Options:
    threshold: float | None = None
    reading: ReadOptions = AS_FOUND
    labels_only: bool = False
    keep_columns: bool = False
    edition: int | None = None
    run_number: int = 1
    first_pass: bool = False
    tasks: tuple[str, ...] = ()
    """Those to write, if not all."""
    overwrite: bool = False

    @property
    def need(self) -> Need:
        return Need.LABELS if self.labels_only else Need.SCORES

    def written_tasks(self, manifest: Manifest) -> list[Task]:
        trained = {task.name: task for task in manifest.trained}
        for name in (name for name in self.tasks if name not in trained):
            raise ExistError(f"The run has no task {name!r}.", expected(name, trained))
        return [task for name, task in trained.items() if name in (self.tasks or trained)]

    def columns(self, predictor: Predictor, table: Table, survey: Survey) -> Columns:
        manifest = predictor.manifest
        kept = survey.kept(table, manifest.in_state("trained")) if self.keep_columns else ()
        tasks = self.written_tasks(manifest)
        return Columns(tasks, not self.labels_only, predictor.has_learnt, kept)


class Copied(InputFile):
    """Standard input on disk, since a file is checked whole before it is answered."""

    suffix = ".txt"

    def __init__(self, copy: Path) -> None:
        super().__init__(Path("standard input"))
        self.copy = copy

    def open_stored(self) -> IO[bytes]:
        return self.copy.open("rb")


@contextmanager
def copied(stream: IO[bytes]) -> Iterator[Copied]:
    with TemporaryDirectory() as folder:
        with (copy := Path(folder, "posts")).open("wb") as target:
            shutil.copyfileobj(stream, target)
        yield Copied(copy)


def predict_file(
    file: Path | Copied | None,
    run: Path,
    out: Path,
    team: str | None,
    options: Options | None = None,
) -> list[Path]:
    """Write a submission for `team`, or else a table. Returns the paths that this process wrote."""
    options = options or Options()
    predictor = Predictor(run, usable_manifest(run), first_pass=options.first_pass)
    if options.edition not in (None, *EDITIONS):
        raise ExistError(f"Expected an edition from 2021 to 2026, found {options.edition}.")
    options.written_tasks(predictor.manifest)
    if file is None:
        log.warning(SAMPLE_NOTICE)
        file = sample_test(predictor.manifest.in_state("trained"))
    if team is None:
        return _tabulate(file, predictor, out, options)
    if options.reading.keep_going:
        raise ExistError("A submission answers every post, so --team takes no --keep-going.")
    return _submit(file, predictor, out, team, options)


@contextmanager
def advising_to_keep_going() -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise ExistError(str(error), option=KEEP_GOING) from error


def _tabulate(file: Path | Copied, predictor: Predictor, out: Path, options: Options) -> list[Path]:
    output, survey = Output(out, TABLE, options.overwrite, _inputs(file, out)), Survey()
    output.check_suffix(SUFFIXES, "For a submission folder, add --team NAME.")
    output.check()
    processes = predictor.resources.processes
    with advising_to_keep_going(), _work_folder(out, processes) as work:
        table, rows = _checked(
            file, predictor, options, survey.add if options.keep_columns else None
        )
        check_rows(out, rows)
        asked = AnswerOptions(options.threshold, options.need)
        answered = answer_all(predictor, stream_posts(table), asked, total=rows, cache=work)
        if not processes.is_main:
            deque(answered, maxlen=0)  # does this process's share
            return []
        with output.written(work) as draft:
            write_table(draft, options.columns(predictor, table, survey), answered)
    return [out]


def _submit(
    file: Path | Copied, predictor: Predictor, out: Path, team: str, options: Options
) -> list[Path]:
    manifest, processes, cases = predictor.manifest, predictor.resources.processes, set[str]()
    table, rows = _checked(
        file, predictor, options, lambda record: cases.add(record.cells["test_case"].strip())
    )
    submission = Submission(
        out,
        team,
        options.edition or year_of(table, cases, manifest.trained),
        options.written_tasks(manifest),
        options.run_number,
        table.medium or next(iter(manifest.groups.values())).recipe.medium,
        adds=bool(options.tasks),
        overwrite=options.overwrite,
        inputs=_inputs(file, out),
    )
    submission.prepare()
    need = Need.SCORES if submission.has_scores else Need.LABELS
    asked = AnswerOptions(options.threshold, need, every_row=True)
    with _work_folder(submission.folder, processes) as work:
        answered = answer_all(predictor, stream_posts(table), asked, total=rows, cache=work)
        if processes.is_main:
            return submission.write(answered, work)
        deque(answered, maxlen=0)
    return []


def _checked(
    file: Path | Copied,
    predictor: Predictor,
    options: Options,
    watch: Callable[[Record], None] | None,
) -> tuple[Table, int]:
    """Every row is read before any is predicted, so that a fault near the end costs no hours."""
    table = open_input(file, (), predictor.manifest.usual_reading(options.reading), watch)
    rows = table.count_rows()
    if predictor.resources.processes.is_main:
        log_layout(table)
    return table, rows


def _inputs(file: Path | Copied, out: Path) -> list[Path]:
    """Standard input has no name, so the output is known to be its source by its content."""
    if isinstance(file, Path):
        return files_of(file)
    with accessing(out, "write"):
        return [out] if out.is_file() and filecmp.cmp(file.copy, out, shallow=False) else []


@contextmanager
def _work_folder(out: Path, processes: ProcessGroup) -> Iterator[Path]:
    """Beside the output, and locked. After a failure it stays if it holds finished chunks."""
    with accessing(out, "write"), ExitStack() as held:
        real, is_done = out.resolve(), False
        name = real.name if len(real.name) < 60 else content_hash(real.name)  # names have a limit
        work = real.parent / f".{name}.partial"
        refusal = f"Another prediction is writing to {out}. Wait for it, or choose another output."
        processes.on_main(lambda: held.enter_context(locked(work, refusal)))
        try:
            yield work
            is_done = True
        finally:
            if processes.is_main and (is_done or not any(work.glob("*.json"))):
                held.close()
                shutil.rmtree(work, ignore_errors=True)
