"""What corrections changed, measured on those that were held out."""

from dataclasses import dataclass

import numpy as np

from exist_ensemble.ensemble.head import Floats
from exist_ensemble.ensemble.vote import Indices
from exist_ensemble.scoring.bootstrap import intervals
from exist_ensemble.scoring.metrics import of_label_sets

_NAMES = {"accuracy": "accuracy", "instance_f1": "instance F1", "macro_f1": "macro-F1"}


@dataclass(frozen=True)
class Change:
    gold: Indices
    """Each row's class, or a 0 or 1 for each class. The answers are given alike."""
    weights: Floats
    before: Indices | None
    """None where the run lacked some of the labels."""
    after: Indices

    def scores(self, answers: Indices, rows: Indices | slice = slice(None)) -> dict[str, float]:
        gold, answers, weights = self.gold[rows], answers[rows], self.weights[rows]
        if gold.ndim > 1:
            return {k: v for k, v in of_label_sets(gold > 0, answers > 0).items() if k in _NAMES}
        right, classes = weights * (gold == answers), max(gold.max(), answers.max()) + 1
        hits = np.bincount(gold, right, classes)
        sizes = np.bincount(gold, weights, classes) + np.bincount(answers, weights, classes)
        f1 = 2 * hits[sizes > 0] / sizes[sizes > 0]
        return {"accuracy": float(right.sum() / weights.sum()), "macro_f1": float(f1.mean())}

    def gains(self, rows: Indices | slice = slice(None)) -> dict[str, float]:
        old = {} if self.before is None else self.scores(self.before, rows)
        return {k: value - old.get(k, 0) for k, value in self.scores(self.after, rows).items()}

    @property
    def is_loss(self) -> bool:
        return min(self.gains().values()) < -1e-9

    def __str__(self) -> str:
        """With intervals from a paired bootstrap."""
        after, shown = self.scores(self.after), []
        for name, gain in intervals(self.gains, np.arange(len(self.gold))).items():
            now, low, high = after[name], gain["low"], gain["high"]
            figures = f"{now:.3f} ({low:.3f} to {high:.3f})"
            if self.before is not None:
                figures = f"{now - gain['value']:.3f} to {now:.3f} (gain {low:+.3f} to {high:+.3f})"
            shown.append(f"{_NAMES[name]} {figures}")
        return f"on {len(self.gold):,} corrections, each held out in turn: {', '.join(shown)}"
