"""The Trainer's metrics as a local `evaluate` module, because `evaluate.load` needs the Hub."""

from collections.abc import Sequence

import datasets
import evaluate
import numpy as np
from transformers import EvalPrediction

from exist_ensemble.members.head import Head
from exist_ensemble.scoring.metrics import of_label_sets, overall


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
        scores = overall(list(references), list(predictions), range(classes))
        return {**scores, "classes_predicted": len(set(predictions))}


class LabelSetMetric(evaluate.Metric):  # type: ignore[misc]
    def _info(self) -> evaluate.MetricInfo:
        column = datasets.List(datasets.Value("bool"))
        return evaluate.MetricInfo(
            description="The five multi-label metrics, and how many labels were predicted at all.",
            citation="",
            features=datasets.Features(predictions=column, references=column),
        )

    def _compute(
        self, predictions: Sequence[Sequence[bool]], references: Sequence[Sequence[bool]]
    ) -> dict[str, float]:
        chosen = np.array(list(predictions))
        scores = of_label_sets(np.array(list(references)), chosen)
        return {**scores, "classes_predicted": int(chosen.any(axis=0).sum())}


def compute_metrics(head: Head, outputs: EvalPrediction) -> dict[str, float]:
    predicted, gold, classes = head.choices(
        np.asarray(outputs.predictions), np.asarray(outputs.label_ids)
    )
    scores: dict[str, float] = MemberMetric(keep_in_memory=True).compute(
        predictions=predicted, references=gold, classes=classes
    )
    return scores
