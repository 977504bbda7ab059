"""Predict a whole file into a submission or a table."""

from collections import deque
from functools import partial
from pathlib import Path

from exist_ensemble.data.posts import SAMPLE_NOTICE, posts_of, read_input, sample_test
from exist_ensemble.ensemble.model import usable_manifest
from exist_ensemble.progress import log
from exist_ensemble.submission.exist2021 import submission_folder, write_submission
from exist_ensemble.submission.table import check_table_path, write_table


def predict_file(
    file: Path | None, run: Path, out: Path, team: str | None, threshold: float | None = None
) -> list[Path]:
    """Write a submission for `team`, or else a table. Returns the paths that this process wrote."""
    manifest = usable_manifest(run)
    if file is None:
        log.warning(SAMPLE_NOTICE)
        file = sample_test(manifest.in_state("trained"))
    posts = posts_of(read_input(file))
    if team is None:
        check_table_path(out, file)
        write = partial(write_table, out)
    else:
        write = partial(write_submission, submission_folder(out, team, posts))

    from exist_ensemble.ensemble.predictor import Predictor

    predictor = Predictor(run, manifest)
    if predictor.process.is_main:
        return write(posts, predictor.predict(posts, threshold))
    deque(predictor.predict(posts, threshold), maxlen=0)  # does this process's share of the batches
    return []
