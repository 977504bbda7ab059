"""Predict a file of any size into a submission or a table."""

import shutil
from collections import deque
from itertools import tee
from pathlib import Path

from exist_ensemble.data.language import check_language
from exist_ensemble.data.posts import SAMPLE_NOTICE, open_input, sample_test, stream_posts
from exist_ensemble.ensemble.hearing import Need
from exist_ensemble.ensemble.model import usable_manifest
from exist_ensemble.ensemble.predictor import Predictor
from exist_ensemble.errors import accessing
from exist_ensemble.progress import log
from exist_ensemble.submission.exist2021 import submission_folder, write_submission
from exist_ensemble.submission.table import check_table_path, write_table


def predict_file(
    file: Path | None,
    run: Path,
    out: Path,
    team: str | None,
    threshold: float | None = None,
    labels_only: bool = False,
) -> list[Path]:
    """Write a submission for `team`, or else a table. Returns the paths that this process wrote."""
    manifest = usable_manifest(run)
    if file is None:
        log.warning(SAMPLE_NOTICE)
        file = sample_test(manifest.in_state("trained"))
    # Every row is read before any is predicted, so that a fault near the end costs no hours.
    table = open_input(file)
    rows, test_cases = table.count_rows(), set()
    for post in stream_posts(table):
        check_language(post.language, manifest.languages, post.origin)
        test_cases |= {post.test_case} if team else set()
    if team is None:
        check_table_path(out, file)
        target, write = out, write_table
    else:
        target, write = submission_folder(out, team, test_cases), write_submission
    need = Need.LABELS if team or labels_only else Need.SCORES
    work = target.with_name(f".{target.name}.partial")

    predictor, (posts, asked) = Predictor(run, manifest), tee(stream_posts(table))
    answered = zip(posts, predictor.predict(asked, threshold, need, rows, work), strict=True)
    if not predictor.process.is_main:
        deque(answered, maxlen=0)  # does this process's share
        return []
    written = write(target, answered, work)
    with accessing(work, "remove"):
        shutil.rmtree(work)
    return written
