"""What a person should know about some answers: how many are missing, and how many have notes."""

from collections import Counter
from dataclasses import dataclass, field

from exist_ensemble.data.posts import Post
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log


@dataclass
class Summary:
    rows: int = 0
    unanswered: Counter[str] = field(default_factory=Counter)
    """By reason."""
    notes: Counter[str] = field(default_factory=Counter)
    first: str = ""
    """Where the first unanswered post is."""

    def add(self, post: Post, prediction: Prediction) -> None:
        self.rows += 1
        for note in prediction.notes:
            self.notes[note] += 1
        if reason := prediction.reason:
            self.unanswered[reason] += 1
            self.first = self.first or post.fault or post.origin

    def merge(self, later: "Summary") -> None:
        self.rows, self.first = self.rows + later.rows, self.first or later.first
        self.unanswered.update(later.unanswered)
        self.notes.update(later.notes)

    def messages(self) -> list[str]:
        messages = [
            f"{count:,} of {self.rows:,} posts {'was' if count == 1 else 'were'} {note}."
            for note, count in self.notes.items()
        ]
        if total := self.unanswered.total():
            reasons = ", ".join(f"{why}: {count:,}" for why, count in self.unanswered.most_common())
            messages.append(
                f"{total:,} of {self.rows:,} rows {'has' if total == 1 else 'have'} no answer "
                f"({reasons}). The first is {self.first.removesuffix('.')}."
            )
        return messages

    def log(self) -> None:
        for message in self.messages():
            log.warning(message)
