"""How far the scores can be trusted, and what another threshold would do."""

from collections.abc import Iterator

import numpy as np

from exist_ensemble.markup import DASH
from exist_ensemble.report import figures
from exist_ensemble.report.blocks import Block, Chart, Grid
from exist_ensemble.report.data import ReportData
from exist_ensemble.scoring.aligned import AlignedLabels
from exist_ensemble.scoring.metrics import by_label, calibration_error, confidence_bins

_THRESHOLDS = np.arange(1, 100) / 100
_FEWEST_IN_A_BIN = 5


def confidence(data: ReportData, aligned: AlignedLabels) -> Iterator[Block]:
    task, rows = aligned.task, aligned.labelled(data.rows)
    gold, said = aligned.gold.hard[rows], aligned.predicted
    answered = said.hard[rows]
    stated, right = said.soft[rows][answered], gold[answered]
    if len(right):
        bins = confidence_bins(stated)
        full = [
            bins == n
            for n in np.flatnonzero(
                np.bincount(bins) >= min(_FEWEST_IN_A_BIN, np.bincount(bins).max())
            )
        ]
        points = [stated[each].mean() for each in full], [right[each].mean() for each in full]
        yield Chart(
            "reliability",
            "How often an answer is right, against its score. Points below the diagonal are too "
            f"sure. The expected calibration error is {calibration_error(stated, right):.3f}.",
            figures.lines(
                {"": points}, "Score of the answer", "Share that are right", diagonal=True
            ),
        )
    if task.multi_label:
        columns, what = slice(task.first_class, None), "all labels together"
    elif len(task.labels) == 2 and gold[:, 1].any():
        columns, what = slice(1, 2), task.labels[1]
    else:
        return
    has, scores = gold[:, columns].reshape(-1, 1), said.soft[rows, columns].reshape(-1, 1)
    at = [by_label(has, scores > threshold, [what])[what] for threshold in _THRESHOLDS]
    flagged = np.array([(scores > threshold).mean() for threshold in _THRESHOLDS])
    names = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
    curves = {
        name: (_THRESHOLDS[flagged > 0], np.array([each[key] for each in at])[flagged > 0])
        for key, name in names.items()
    }
    caption = f"Precision and recall for {what}, against the threshold on the score."
    yield Chart("thresholds", caption, figures.lines(curves, "Threshold", "Value"))
    if not task.multi_label:
        yield Grid(
            "thresholds",
            "The same as a table. Apply one with predict --threshold.",
            ["Threshold", "Posts flagged", *names.values()],
            [
                [
                    f"{_THRESHOLDS[n]:.1f}",
                    f"{flagged[n]:.0%}",
                    f"{at[n]['precision']:.3f}" if flagged[n] else DASH,
                    *(f"{at[n][key]:.3f}" for key in ("recall", "f1")),
                ]
                for n in range(9, 90, 10)
            ],
        )
