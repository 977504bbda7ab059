"""What was decided about an input, and the words that show it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from exist_ensemble.errors import ExistError, Option, listed


@dataclass(frozen=True)
class Layout:
    """Columns go by the file's own headers or paths. An empty one means that there is none."""

    format: str = "rows"
    header_line: int | None = None
    text: str = ""
    title: str = ""
    """It is read before the text, as one post."""
    id: str = ""
    language: str = ""
    first: str = ""
    """The start of the first post."""
    candidates: Mapping[str, str] = field(default_factory=dict)
    """The columns that may hold the posts, likeliest first, each with the start of one."""
    skipped: int = 0
    """How many entries are not posts: notices, likes, boosts and the like."""
    warnings: tuple[str, ...] = ()

    def describe(self) -> str:
        """One line. It quotes a post, so a service's log must not have it."""
        texts = " and ".join(listed([name]) for name in (self.title, self.text) if name)
        parts = [
            self.format + f", header on line {self.header_line}" * bool(self.header_line),
            f"text from {texts}" * bool(texts),
            f"ids from {listed([self.id])}" if self.id else "rows numbered",
            f"language from {listed([self.language])}" if self.language else "language detected",
            f"entries skipped as not posts: {self.skipped:,}" * bool(self.skipped),
            f"first post {listed([self.first])}" * bool(self.first),
        ]
        return "; ".join(filter(None, parts)) + "."


class ColumnError(ExistError):
    """It is not clear where the posts are. Its cause quotes some, so a log must not have it."""

    candidates: Mapping[str, str] = {}
    """As a `Layout` has them."""

    @classmethod
    def among(cls, cause: str, candidates: Mapping[str, str]) -> "ColumnError":
        likeliest = [*candidates.items()][:4]
        shown = "; ".join(f"{name!r:.200}, as in {listed([start])}" for name, start in likeliest)
        choice = shlex.quote(f"text={next(iter(candidates), 'NAME')}")
        error = cls(
            cause + f" The likeliest: {shown}." * bool(shown),
            option=Option("choose the posts' column", "column", choice),
        )
        error.candidates = candidates
        return error
