"""The answer for one post."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False, kw_only=True)
class Prediction:
    """`labels` maps each task to its answer, and `scores` maps it to each label's probability.

    An answer is a label, or a list of labels for a multi-label task.
    """

    language: str
    labels: Mapping[str, Any]
    scores: Mapping[str, Mapping[str, float]]

    def __repr__(self) -> str:
        answers = []
        for task, answer in self.labels.items():
            scored = ", ".join(f"{name} ({self.scores[task][name]:.2f})" for name in named(answer))
            answers.append(f"{task}={scored}" if isinstance(answer, str) else f"{task}=[{scored}]")
        return f"Prediction(language={self.language}, {', '.join(answers)})"


def named(answer: str | list[str]) -> list[str]:
    """The labels in an answer of either kind."""
    return [answer] if isinstance(answer, str) else answer
