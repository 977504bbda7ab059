"""Predict a file of any size into a submission or a table."""

import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import tee
from pathlib import Path

from exist_ensemble.data.columns import AS_FOUND, ReadOptions
from exist_ensemble.data.posts import (
    SAMPLE_NOTICE,
    Post,
    content_hash,
    in_languages,
    open_input,
    sample_test,
    stream_posts,
)
from exist_ensemble.data.records import RowError, Table
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.files import locked
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import Predictor, Resources, Tally
from exist_ensemble.inference.screening import Screening
from exist_ensemble.prediction import Prediction
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.progress import log
from exist_ensemble.reading import InputFile
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.submission.folder import Submission, year_of
from exist_ensemble.submission.kept import kept_columns
from exist_ensemble.submission.table import TYPED, Columns, check_table_path, write_table
from exist_ensemble.tasks import EDITIONS

KEEP_GOING_ADVICE = " To leave such rows unanswered, add --keep-going."


@dataclass(frozen=True)
class Options:
    threshold: float | None = None
    reading: ReadOptions = AS_FOUND
    labels_only: bool = False
    keep_columns: bool = False
    edition: int | None = None
    run_number: int = 1
    first_pass: bool = False

    @property
    def need(self) -> Need:
        return Need.LABELS if self.labels_only else Need.SCORES


def predict_file(
    file: Path | None, run: Path, out: Path, team: str | None, options: Options | None = None
) -> list[Path]:
    """Write a submission for `team`, or else a table. Returns the paths that this process wrote."""
    manifest, options = usable_manifest(run), options or Options()
    if options.edition not in (None, *EDITIONS):
        raise ExistError(f"Expected an edition from 2021 to 2026, found {options.edition}.")
    if file is None:
        log.warning(SAMPLE_NOTICE)
        file = sample_test(manifest.in_state("trained"))
    if team is not None and options.reading.keep_going:
        raise ExistError("A submission answers every post, so --team takes no --keep-going.")
    with advising_to_keep_going() if team is None else nullcontext():
        return _predict(file, run, manifest, out, team, options)


def open_posts(source: Path | InputFile, manifest: Manifest, options: Options) -> Table:
    table = open_input(source, (), manifest.usual_reading(options.reading))
    return in_languages(table, manifest.languages)


def answer_columns(table: Table, manifest: Manifest, options: Options, typed: bool) -> Columns:
    kept = kept_columns(table, manifest.in_state("trained"), typed) if options.keep_columns else ()
    return Columns(manifest.trained, not options.labels_only, table.keep_going, kept)


def answered(
    predictor: Predictor,
    posts: Iterable[Post],
    threshold: float | None,
    need: Need,
    total: int,
    cache: Path | None = None,
    tally: Tally | None = None,
) -> Iterator[tuple[Post, Prediction | None]]:
    """An empty text stands in for each faulty post, so that a million of them never pile up."""
    (posts, again), empty = tee(posts), Post("", "", predictor.manifest.languages[0], "")
    asked = (empty if post.fault else post for post in again)
    predictions = predictor.predict(asked, threshold, need, total, cache, tally)
    for post, prediction in zip(posts, predictions, strict=True):
        yield post, None if post.fault else prediction


@contextmanager
def advising_to_keep_going() -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise ExistError(f"{error}{KEEP_GOING_ADVICE}") from error


def _predict(
    file: Path, run: Path, manifest: Manifest, out: Path, team: str | None, options: Options
) -> list[Path]:
    table, need = open_posts(file, manifest, options), options.need
    if team is not None:
        test_cases = {record.cells["test_case"].strip() for record in table.records}
        year = options.edition or table.edition or year_of(test_cases, manifest.trained)
        medium = table.medium or next(iter(manifest.groups.values())).recipe.medium
        submission = Submission(out, team, year, options.run_number, medium)
        submission.prepare(manifest.trained)
        out, need = submission.folder, Need.SCORES if submission.has_scores else Need.LABELS
    resources, screening = Resources(), Screening(manifest, table.keep_going)
    predictor = Predictor(run, manifest, resources, options.first_pass)
    with _work_folder(out, resources.processes) as work:
        # Every row is read before any is predicted, so that a fault near the end costs no hours.
        rows = table.count_rows()
        if team is None:
            check_table_path(out, file, rows)
        posts = screening.screened(stream_posts(table))
        pairs = answered(predictor, posts, options.threshold, need, rows, work)
        if not resources.processes.is_main:
            deque(pairs, maxlen=0)  # does this process's share
            return []
        if team is None:
            columns = answer_columns(table, manifest, options, out.suffix.lower() in TYPED)
            written = write_table(out, columns, pairs, work)
        else:
            written = submission.write(((post, each) for post, each in pairs if each), work)
    screening.report(KEEP_GOING_ADVICE * (team is None))
    return written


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
