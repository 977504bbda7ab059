"""What corrections changed, measured on those that were held out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from exist_ensemble.ensemble.vote import Indices
from exist_ensemble.progress import log
from exist_ensemble.scoring.bootstrap import intervals
from exist_ensemble.scoring.metrics import of_label_sets, overall
from exist_ensemble.tasks import Task

_NAMES = {"accuracy": "accuracy", "instance_f1": "instance F1", "macro_f1": "macro-F1"}
_MOSTLY_WRONG = 0.2


@dataclass(frozen=True)
class Change:
    rows: int
    before: dict[str, float]
    after: dict[str, float]
    gain: dict[str, dict[str, float]]
    """Each metric's `value`, `low` and `high`, from a paired bootstrap."""


def change_of(task: Task, gold: Indices, before: Indices, after: Indices) -> Change:
    def scores(answers: Indices, rows: Indices) -> dict[str, float]:
        if task.multi_label:
            every = of_label_sets(gold[rows] > 0, answers[rows] > 0)
        else:
            every = overall(gold[rows], answers[rows], range(len(task.labels)))
        return {name: every[name] for name in _NAMES if name in every}

    def gains(rows: Indices) -> dict[str, float]:
        old = scores(before, rows)
        return {name: value - old[name] for name, value in scores(after, rows).items()}

    known = np.flatnonzero(gold.any(axis=1) if task.multi_label else gold >= 0)
    return Change(len(known), scores(before, known), scores(after, known), intervals(gains, known))


def log_change(task: str, change: Change, source: Path) -> None:
    shown = (
        f"{_NAMES[name]} {change.before[name]:.3f} to {change.after[name]:.3f} "
        f"(gain {gain['low']:+.3f} to {gain['high']:+.3f})"
        for name, gain in change.gain.items()
    )
    log.info(f"{task}: on {change.rows:,} corrections, each held out in turn: {', '.join(shown)}.")
    if lost := [_NAMES[name] for name, gain in change.gain.items() if gain["value"] < 0]:
        log.warning(
            f"Warning: that is a loss in {' and '.join(lost)}, so the new run may be worse at "
            f"{task}. Keep to {source}, or label more posts."
        )
    if change.before.get("accuracy", 1) < _MOSTLY_WRONG:
        log.warning(
            f"Warning: the source gets nearly every {task} label here wrong. If the file has only "
            "its mistakes, the new run has learnt to contradict it everywhere. Add posts that it "
            "got right."
        )
