"""The queue for the model. Requests take turns, and those that wait together share a batch."""

import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from exist_ensemble.data.posts import Post
from exist_ensemble.inference.explanation import Explanation, explain
from exist_ensemble.inference.predictor import USUAL, AnswerOptions, Predictor
from exist_ensemble.prediction import Prediction
from exist_ensemble.serve.metrics import Metrics
from exist_ensemble.serve.refusals import Busy

# A batch cannot be interrupted, so these bound both a wait and the work done for nobody.
BATCH_TEXTS, BATCH_CHARACTERS = 64, 20_000
_EXPLAINED_WORDS = 300  # the most that an explanation counts for in the queue
_LINGER = 0.002  # seconds in which others may join a request that found a worker idle
_WORKERS = 2  # one keeps the cores busy while the other routes and tokenises


@dataclass(frozen=True)
class _Turn:
    posts: Sequence[Post]
    options: AnswerOptions | None
    """None for an explanation, which is a batch of its own."""
    result: asyncio.Future[list[Any]]
    """Cancelled when the request is."""


class Batcher:
    """It runs on the event loop, and only the model runs in threads."""

    def __init__(self, model: Predictor, capacity: int, metrics: Metrics) -> None:
        self._model, self._capacity, self._metrics = model, capacity, metrics
        self._waiting, self._unanswered, self._working = list[_Turn](), 0, 0
        self._threads, self._tasks = ThreadPoolExecutor(_WORKERS), set[asyncio.Task[None]]()
        metrics.queue.set_function(lambda: self._unanswered)

    async def answer(
        self, posts: Sequence[Post], options: AnswerOptions = USUAL, is_accepted: bool = False
    ) -> list[Prediction]:
        """An empty queue takes any request, and a full one the rest of work that `is_accepted`."""
        with self._queued(len(posts), is_accepted):
            found = [each for part in _parts(posts) for each in await self._turn(part, options)]
        for prediction in found:
            self._metrics.count_answer(prediction)
        return found

    async def explain(self, post: Post) -> Explanation:
        with self._queued(1 + min(len(post.text.split()), _EXPLAINED_WORDS), is_accepted=False):
            found: Explanation = (await self._turn([post], None))[0]
        self._metrics.count_answer(found.prediction)
        return found

    @contextmanager
    def _queued(self, texts: int, is_accepted: bool) -> Iterator[None]:
        if self._unanswered and self._unanswered + texts > self._capacity and not is_accepted:
            raise Busy
        self._unanswered += texts
        try:
            yield
        finally:
            self._unanswered -= texts

    async def _turn(self, posts: Sequence[Post], options: AnswerOptions | None) -> list[Any]:
        self._waiting.append(turn := _Turn(posts, options, asyncio.Future()))
        if self._working < _WORKERS:
            self._working += 1
            self._tasks.add(task := asyncio.create_task(self._work()))
            task.add_done_callback(self._tasks.discard)
        return await turn.result

    async def _work(self) -> None:
        await asyncio.sleep(_LINGER)
        while batch := self._next_batch():
            await self._settle(batch)
        self._working -= 1

    def _next_batch(self) -> list[_Turn]:
        """The turn that has waited longest, with others of its kind that fit."""
        batch, posts, rest = list[_Turn](), list[Post](), list[_Turn]()
        for turn in (each for each in self._waiting if not each.result.cancelled()):
            is_alike = bool(batch) and turn.options is not None and turn.options == batch[0].options
            if not batch or (is_alike and _is_one_batch([*posts, *turn.posts])):
                batch.append(turn)
                posts += turn.posts
            else:
                rest.append(turn)
        self._waiting = rest
        return batch

    async def _settle(self, batch: Sequence[_Turn]) -> None:
        posts = [post for turn in batch for post in turn.posts]
        self._metrics.batch.observe(len(posts))
        asked = self._threads.submit(self._ask, posts, batch[0].options)
        try:
            found = iter(await asyncio.wrap_future(asked))
        except Exception as error:
            for turn in (each for each in batch if not each.result.cancelled()):
                if len(batch) > 1:  # one request's fault must not fail its neighbours
                    await self._settle([turn])
                else:
                    turn.result.set_exception(error)
            return
        for turn in batch:
            own = list(islice(found, len(turn.posts)))
            if not turn.result.cancelled():
                turn.result.set_result(own)

    def _ask(self, posts: Sequence[Post], options: AnswerOptions | None) -> Sequence[Any]:
        try:
            if options is None:
                return explain(self._model, posts, None)
            return self._model.answer(posts, options)
        except Exception:
            raise
        except BaseException as panic:  # in a Rust library
            raise RuntimeError().with_traceback(panic.__traceback__) from None


def _is_one_batch(posts: Sequence[Post]) -> bool:
    return len(posts) <= BATCH_TEXTS and sum(len(post.text) for post in posts) <= BATCH_CHARACTERS


def _parts(posts: Sequence[Post]) -> Iterator[list[Post]]:
    part: list[Post] = []
    for post in posts:
        if part and not _is_one_batch([*part, post]):
            yield part
            part = []
        part.append(post)
    if part:
        yield part
