"""Answer standard input as its lines arrive."""

from io import BufferedIOBase
from pathlib import Path
from typing import IO

from exist_ensemble.answers.kept import Survey
from exist_ensemble.answers.writing import json_lines
from exist_ensemble.data.files.announcing import log_layout
from exist_ensemble.data.files.records import RowError
from exist_ensemble.data.files.stream import Stream
from exist_ensemble.data.posts import Post, open_input, stream_posts
from exist_ensemble.inference.files import Options, advising_to_keep_going
from exist_ensemble.inference.loop import CHUNK_ROWS
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import AnswerOptions, Predictor
from exist_ensemble.inference.summary import Summary


def predict_stream(source: BufferedIOBase, out: IO[bytes], run: Path, options: Options) -> None:
    """As JSON Lines. Posts that arrive together are predicted together."""
    predictor = Predictor(run, usable_manifest(run), first_pass=options.first_pass)
    asked = AnswerOptions(options.threshold, options.need)
    predictor.answer((), asked)  # refuses wrong options before the first line is waited for
    survey, summary, waiting = Survey(), Summary(), list[Post]()

    def flush() -> None:
        posts, waiting[:] = waiting[:], []
        answered = [*zip(posts, predictor.answer(posts, asked), strict=True)]
        for post, prediction in answered:
            summary.add(post, prediction)
            if options.keep_columns:  # a later line may have a key that the first had not
                survey.add(post)
        out.writelines(json_lines(options.columns(predictor, table, survey), answered))
        out.flush()

    with advising_to_keep_going():
        reading = predictor.manifest.usual_reading(options.reading)
        table = open_input(stream := Stream(source), (), reading)
        log_layout(table)
        stream.follow(flush)
        try:
            for post in stream_posts(table):
                waiting.append(post)
                if len(waiting) == CHUNK_ROWS:
                    flush()
        except RowError:
            flush()  # so that every row before the fault has its answer
            raise
    flush()
    summary.log()
