"""A server's replies: asked for side by side, kept through a kill, and used only when whole."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TypeVar

from exist_ensemble.asking.server import Choice, Request, RequestError, Server, Token
from exist_ensemble.cache import once
from exist_ensemble.data.posts import Post, content_hash
from exist_ensemble.errors import ExistError, Option
from exist_ensemble.files import locked
from exist_ensemble.progress import log, progress_bar

REFUSED, CUT, EMPTY, FAILED = "refused", "cut short", "empty reply", "server error"

_MOST_FAILURES = 20  # before any reply, after which the fault is in every request
_THOUGHTS = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)

T = TypeVar("T")


class UnansweredError(Exception):
    """Its text is why a post has no answer: a reason, and perhaps details after a colon."""


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: Sequence[Token] = ()
    """Where the server gave their log-probabilities."""


Ask = Callable[[Request], Reply]


class Replies:
    """Each is a file, named by its whole request, so a stale one is never used."""

    def __init__(self, server: Server, folder: Path) -> None:
        self._server, self._folder = server, folder
        self.failures, self.has_any = list[str](), False

    def to(self, request: Request) -> Reply:
        try:
            choice = self._kept(request)
        except RequestError as error:
            self.failures.append(error.cause)
            if len(self.failures) >= _MOST_FAILURES:
                self._check_any()
            raise UnansweredError(f"{FAILED}: {error.cause}") from error
        self.has_any = True
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise UnansweredError(REFUSED)
        if choice.finish_reason not in ("stop", "eos", "eos_token", "end_turn", None):
            raise UnansweredError(CUT)
        if not (text := _THOUGHTS.sub("", choice.message.content or "").strip()):
            raise UnansweredError(EMPTY)
        return Reply(text, (choice.logprobs and choice.logprobs.content) or ())

    def for_each(
        self, posts: Sequence[Post], answer: Callable[[Post, Ask], T], parallel: int
    ) -> list[T]:
        """In the posts' order."""

        def numbered(row: int) -> tuple[int, T]:
            try:
                if not faults:
                    return row, answer(posts[row], self.to)
            except ExistError as error:
                faults.append(error)
            raise faults[0]  # and so no thread sends more

        rows, faults = range(len(posts)), list[ExistError]()
        # Unlike an executor's threads, these do not hold up an exit until the server replies.
        with ThreadPool(parallel) as pool, progress_bar() as bar:
            found = pool.imap_unordered(numbered, rows)
            answers = dict(bar.track(found, len(posts), description="asking"))
        if self.failures:
            self._check_any()
        return [answers[row] for row in rows]

    def _kept(self, request: Request) -> Choice:
        name = content_hash(str(self._server.url), self._server.body(request))
        path = self._folder / name[:2] / f"{name}.json"  # writing a file lists its folder

        def write(draft: Path) -> None:
            draft.write_text(self._server.complete(request).model_dump_json(), "utf-8")

        try:
            return Choice.model_validate_json(once(path, write).read_bytes())
        except ValueError:  # cut short by a power failure
            path.unlink(missing_ok=True)
            return Choice.model_validate_json(once(path, write).read_bytes())

    def _check_any(self) -> None:
        if not (self.has_any or _holds_replies(self._folder)):
            raise ExistError(
                f"{self._server.url} has failed on every request: {self.failures[0]}.",
                option=Option("leave out a field that it does not take", "set", "FIELD=null"),
            )


@contextmanager
def replies_for(out: Path, server: Server) -> Iterator[Replies]:
    """They wait beside the output until every request has had one."""
    folder = out.resolve().with_name(f".{out.name}.replies")
    replies, is_done = Replies(server, folder), False
    with locked(folder, f"Another command is asking for {out}. Wait for it."):
        try:
            yield replies
            is_done = not replies.failures
        finally:
            if is_done or not _holds_replies(folder):
                shutil.rmtree(folder, ignore_errors=True)
    if replies.failures:
        log.warning(
            f"The server failed on {len(replies.failures):,} requests, first with "
            f"{replies.failures[0]}. Repeat the command to send only those again."
        )


def _holds_replies(folder: Path) -> bool:
    return any(folder.glob("*/*.json"))
