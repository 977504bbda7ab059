"""The task's metrics, as pure functions of two label sequences."""

from collections.abc import Hashable, Sequence

Labels = Sequence[Hashable]


def overall(gold: Labels, predicted: Labels, labels: Labels) -> dict[str, float]:
    """Accuracy, and F1 averaged over all of `labels`; one that never occurs counts as 0."""
    from sklearn.metrics import accuracy_score, f1_score

    macro_f1 = f1_score(gold, predicted, labels=labels, average="macro", zero_division=0)
    return {"accuracy": float(accuracy_score(gold, predicted)), "macro_f1": float(macro_f1)}


def by_class(gold: Labels, predicted: Labels, labels: Sequence[str]) -> dict[str, dict[str, float]]:
    from sklearn.metrics import precision_recall_fscore_support

    columns = precision_recall_fscore_support(gold, predicted, labels=labels, zero_division=0)
    return {
        label: {"precision": float(p), "recall": float(r), "f1": float(f1), "rows": int(rows)}
        for label, p, r, f1, rows in zip(labels, *columns, strict=True)
    }
