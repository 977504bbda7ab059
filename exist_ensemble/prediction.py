"""The answer for one post."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

# Why a post has no answer.
NO_TEXT, REMOVED = "no text", "removed"
OTHER_LANGUAGE, MALFORMED = "another language", "malformed row"


@dataclass(frozen=True, repr=False, kw_only=True)
class Prediction:
    """`labels` maps each task to its answer, and `scores` maps it to each label's probability.

    An answer is a label, or a list of labels for a multi-label task. A task that has no answer
    for the post has None in both.
    """

    language: str
    """Empty for an unanswered post that was not marked with one."""
    labels: Mapping[str, Any]
    scores: Mapping[str, Any]
    unanswered: str | None = None
    """Why no task has an answer: a reason, and perhaps details after a colon."""
    learnt: bool | None = None
    """For a run from `train --from`, whether it was taught this text."""
    span: tuple[int, int] | None = None
    """Where the post was read in parts, `text[start:end]` is the part that decided.

    The text is the one that was read, after any repair of its HTML or accents.
    """
    notes: tuple[str, ...] = ()
    """What makes the answer less reliable. Each completes the sentence "The post was ..."."""

    @property
    def reason(self) -> str | None:
        """`unanswered`, without its details."""
        return self.unanswered and self.unanswered.partition(":")[0]

    def __repr__(self) -> str:
        if self.unanswered:
            return f"Prediction(unanswered={self.unanswered!r})"
        answers = []
        for task, answer in self.labels.items():
            scores = self.scores.get(task)
            shown = ", ".join(f"{n} ({scores[n]:.2f})" if scores else n for n in named(answer))
            answers.append(
                f"{task}=[{shown}]" if isinstance(answer, list) else f"{task}={shown or None}"
            )
        return f"Prediction(language={self.language}, {', '.join(answers)})"


def named(answer: str | list[str] | None) -> list[str]:
    """The labels in an answer of any kind."""
    return [answer] if isinstance(answer, str) else answer or []
