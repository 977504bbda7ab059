"""Validation scores as a local `evaluate` module, since `evaluate.load` needs the Hub."""

from typing import Any

import datasets
import evaluate
import numpy as np

from exist_ensemble.ensemble.head import Head
from exist_ensemble.models.fitted import validation_scores


class MemberMetric(evaluate.Metric):  # type: ignore[misc]
    def __init__(self, head: Head) -> None:
        super().__init__(keep_in_memory=True)
        self._head = head

    def __call__(self, outputs: Any) -> dict[str, Any]:
        logits, targets = outputs.predictions, outputs.label_ids
        references = targets.reshape(len(logits), -1)
        return dict(self.compute(predictions=logits, references=references, like=targets))

    def _info(self) -> evaluate.MetricInfo:
        column = datasets.List(datasets.Value("float32"))
        features = datasets.Features(predictions=column, references=column)
        return evaluate.MetricInfo(
            "Scores from logits and targets.", citation="", features=features
        )

    def _compute(self, predictions: Any, references: Any, like: Any) -> dict[str, Any]:
        targets = np.array(references[:], like.dtype).reshape(-1, *like.shape[1:])
        return validation_scores(self._head, np.array(predictions[:]), targets)
