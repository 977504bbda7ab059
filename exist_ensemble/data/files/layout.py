"""What was decided about an input, and the words that show it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from exist_ensemble.errors import listed


@dataclass(frozen=True)
class Layout:
    """Columns go by the file's own headers or paths. An empty one means that there is none."""

    format: str = "rows"
    header_line: int | None = None
    text: str = ""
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
        parts = [
            self.format + f", header on line {self.header_line}" * bool(self.header_line),
            f"text from {listed([self.text])}",
            f"ids from {listed([self.id])}" if self.id else "rows numbered",
            f"language from {listed([self.language])}" if self.language else "language detected",
            f"entries skipped as not posts: {self.skipped:,}" * bool(self.skipped),
            f"first post {listed([self.first])}" * bool(self.first),
        ]
        return "; ".join(filter(None, parts)) + "."
