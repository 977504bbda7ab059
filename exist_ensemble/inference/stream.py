"""Answer standard input as its lines arrive."""

from io import BufferedIOBase
from pathlib import Path
from typing import IO

from exist_ensemble.data.posts import Post, stream_posts
from exist_ensemble.data.records import RowError
from exist_ensemble.data.stream import Stream
from exist_ensemble.inference.files import (
    KEEP_GOING_ADVICE,
    Options,
    advising_to_keep_going,
    answer_columns,
    answered,
    open_posts,
)
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import CHUNK_ROWS, Predictor, Resources
from exist_ensemble.inference.screening import Screening
from exist_ensemble.submission.table import json_lines


def predict_stream(source: BufferedIOBase, out: IO[bytes], run: Path, options: Options) -> None:
    """As JSON Lines. Posts that arrive together are predicted together."""
    manifest, waiting = usable_manifest(run), list[Post]()
    predictor = Predictor(run, manifest, Resources(), options.first_pass)
    screening = Screening(manifest, options.reading.keep_going)

    def flush() -> None:
        posts, waiting[:] = waiting[:], []
        if posts:
            pairs = answered(predictor, posts, options.threshold, options.need, len(posts))
            out.writelines(json_lines(columns, pairs))
            out.flush()

    with advising_to_keep_going():
        table = open_posts(stream := Stream(source), manifest, options)
        columns = answer_columns(table, manifest, options, typed=False)
        stream.follow(flush)
        try:
            for post in screening.screened(stream_posts(table)):
                waiting.append(post)
                if len(waiting) == CHUNK_ROWS:
                    flush()
        except RowError:
            flush()  # so that every row before the fault has its answer
            raise
    flush()
    screening.report(KEEP_GOING_ADVICE)
