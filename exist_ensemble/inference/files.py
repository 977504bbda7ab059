"""Predict a file of any size into a submission or a table."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import tee
from pathlib import Path

from exist_ensemble.data.columns import Layout
from exist_ensemble.data.language import check_language
from exist_ensemble.data.posts import (
    SAMPLE_NOTICE,
    Post,
    content_hash,
    open_input,
    sample_test,
    stream_posts,
)
from exist_ensemble.data.table import AS_FOUND
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.files import locked
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import Predictor, Resources
from exist_ensemble.prediction import Prediction
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.progress import log
from exist_ensemble.submission.folder import Submission, year_of
from exist_ensemble.submission.table import check_table_path, write_table
from exist_ensemble.tasks import EDITIONS


@dataclass(frozen=True)
class Options:
    threshold: float | None = None
    layout: Layout = AS_FOUND
    labels_only: bool = False
    keep_columns: bool = False
    edition: int | None = None
    run_number: int = 1


def predict_file(
    file: Path | None, run: Path, out: Path, team: str | None, options: Options | None = None
) -> list[Path]:
    """Write a submission for `team`, or else a table. Returns the paths that this process wrote."""
    manifest, options = usable_manifest(run), options or Options()
    if options.edition not in (None, *EDITIONS):
        raise ExistError(f"Expected an edition from 2021 to 2025, found {options.edition}.")
    if file is None:
        log.warning(SAMPLE_NOTICE)
        file = sample_test(manifest.in_state("trained"))
    table = open_input(file, (), replace(options.layout, usual=manifest.usual_columns))
    write: Callable[[Iterable[tuple[Post, Prediction]], Path], list[Path]]
    if team is None:
        write = partial(write_table, out, keep=options.keep_columns)
        need = Need.LABELS if options.labels_only else Need.SCORES
    else:
        test_cases = {post.test_case for post in stream_posts(table)}
        year = options.edition or table.edition or year_of(test_cases, manifest.trained)
        submission = Submission(out, team, year, options.run_number)
        submission.prepare(manifest.trained)
        out, write = submission.folder, submission.write
        need = Need.SCORES if submission.has_scores else Need.LABELS
    resources = Resources()
    with _work_folder(out, resources.processes) as work:
        # Every row is read before any is predicted, so that a fault near the end costs no hours.
        rows, languages = table.count_rows(), manifest.languages
        for post in stream_posts(table):
            check_language(post.language, languages, post.origin)
        if team is None:
            check_table_path(out, file, rows)
        predictor, (posts, asked) = Predictor(run, manifest, resources), tee(stream_posts(table))
        predictions = predictor.predict(asked, options.threshold, need, rows, work)
        answered = zip(posts, predictions, strict=True)
        if resources.processes.is_main:
            return write(answered, work)
        deque(answered, maxlen=0)  # does this process's share
        return []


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
