"""A command's loop around `Predictor.answer`: any number of posts, on every launched process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.chunk_cache import ChunkCache
from exist_ensemble.inference.predictor import USUAL, AnswerOptions, Detailed, Predictor
from exist_ensemble.inference.summary import Summary
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log, progress_bar

CHUNK_ROWS = 4096  # all that is held in memory at once, and the most work that a kill can lose
_CPU_ROWS = 1024  # in one step of the progress bar. A GPU is kept busy only by a whole chunk

T = TypeVar("T")


def answer_all(
    predictor: Predictor,
    posts: Iterable[Post],
    options: AnswerOptions = USUAL,
    *,
    total: int | None = None,
    cache: Path | None = None,
) -> Iterator[tuple[Post, Prediction]]:
    """In order, and then their summary is logged. Under a launch, every process gets them all.

    With the folder `cache`, finished chunks are kept there and never computed again.
    """
    answer, processes = partial(predictor.answer, options=options), predictor.resources.processes
    answer(())  # refuses wrong options, even if there is no post
    kept = _cache(cache, predictor, options) if cache and processes.is_main else None
    stream, summary, reused = iter(posts), Summary(), 0
    with progress_bar(processes.is_main and total != 1) as bar:
        advance = partial(bar.advance, progress := bar.add_task("predicting", total=total))
        while chunk := list(islice(stream, CHUNK_ROWS)):
            if predictions := processes.gather(kept and kept.read(chunk))[0]:
                reused += len(chunk)
            else:
                predictions = _shared(predictor, chunk, answer, advance)
                if kept:
                    kept.write(chunk, predictions)
            bar.update(progress, completed=summary.rows + len(chunk))
            for pair in zip(chunk, predictions, strict=True):
                summary.add(*pair)
                yield pair
    if processes.is_main:
        if reused:
            log.info(f"Kept the answers that an earlier command gave for {reused:,} rows.")
        summary.log()


def answer_every(
    predictor: Predictor, posts: Sequence[Post], need: Need = Need.SCORES, cache: Path | None = None
) -> list[Prediction]:
    """With no post left unanswered, as scoring needs."""
    options = AnswerOptions(need=need, every_row=True)
    pairs = answer_all(predictor, posts, options, total=len(posts), cache=cache)
    return [prediction for _, prediction in pairs]


def answer_in_detail(predictor: Predictor, posts: Sequence[Post]) -> list[Detailed]:
    """Likewise, with every member's probabilities."""
    if predictor.resources.processes.count > 1:
        raise ExistError("This command takes one process. Start it without a launcher.")
    answer = partial(predictor.in_detail, options=AnswerOptions(None, Need.EVERYTHING, True))
    with progress_bar() as bar:
        advance = partial(bar.advance, bar.add_task("predicting", total=len(posts)))
        detailed, summary = _shared(predictor, posts, answer, advance), Summary()
    for post, each in zip(posts, detailed, strict=True):
        summary.add(post, each.prediction)
    summary.log()
    return detailed


def _cache(folder: Path, predictor: Predictor, options: AnswerOptions) -> ChunkCache:
    unused = {} if predictor.first_pass else {"first_pass": None}
    asked = options.threshold, options.need.name, options.every_row, bool(predictor.first_pass)
    return ChunkCache.of(
        folder, predictor.run, predictor.manifest.model_copy(update=unused), *asked
    )


def _shared(
    predictor: Predictor,
    posts: Sequence[Post],
    answer: Callable[[Sequence[Post]], list[T]],
    advance: Callable[[float], None],
) -> list[T]:
    """Each process answers an even share, with posts of like length and copies side by side."""
    processes, found = predictor.resources.processes, dict[int, T]()
    order = sorted(
        range(len(posts)), key=lambda n: (posts[n].language, -len(posts[n].text), posts[n].text)
    )
    own = iter(order[processes.index :: processes.count])
    while rows := list(islice(own, CHUNK_ROWS if predictor.is_on_accelerator else _CPU_ROWS)):
        found.update(zip(rows, answer([posts[row] for row in rows]), strict=True))
        advance(len(rows) * processes.count)
    if processes.count > 1:
        log.info(f"Process {processes.index} predicted {len(found)} of {len(posts)} rows.")
        for others in processes.gather(found):
            found |= others
    return [found[row] for row in range(len(posts))]
