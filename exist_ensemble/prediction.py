"""The answer for one post."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, repr=False, kw_only=True)
class Prediction:
    """`labels` maps each task to its answer, and `scores` maps it to each label's probability."""

    language: str
    labels: Mapping[str, str]
    scores: Mapping[str, Mapping[str, float]]

    def __repr__(self) -> str:
        answers = (
            f"{task}={label} ({self.scores[task][label]:.2f})"
            for task, label in self.labels.items()
        )
        return f"Prediction(language={self.language}, {', '.join(answers)})"
