"""The Trainer's metrics as a local `evaluate` module, because `evaluate.load` needs the Hub."""

from collections.abc import Sequence

import datasets
import evaluate
import numpy as np
from transformers import EvalPrediction

from exist_ensemble.scoring.metrics import overall


class MemberMetric(evaluate.Metric):  # type: ignore[misc]
    def _info(self) -> evaluate.MetricInfo:
        column = datasets.Value("int64")
        return evaluate.MetricInfo(
            description="Accuracy, macro-F1, and how many classes were predicted at all.",
            citation="",
            features=datasets.Features(predictions=column, references=column),
        )

    def _compute(
        self, predictions: Sequence[int], references: Sequence[int], classes: int
    ) -> dict[str, float]:
        scores = overall(list(references), list(predictions), list(range(classes)))
        return {**scores, "classes_predicted": len(set(predictions))}


def compute_metrics(outputs: EvalPrediction) -> dict[str, float]:
    logits = np.asarray(outputs.predictions)
    scores: dict[str, float] = MemberMetric(keep_in_memory=True).compute(
        predictions=logits.argmax(axis=1), references=outputs.label_ids, classes=logits.shape[1]
    )
    return scores
