"""A task's scores with their intervals: overall, for groups of posts, and by class."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from exist_ensemble.report.blocks import METRIC_NAMES, Block, Grid, with_interval
from exist_ensemble.report.data import ReportData
from exist_ensemble.scoring.aligned import AlignedLabels
from exist_ensemble.scoring.bootstrap import Rows, intervals
from exist_ensemble.tasks import TASKS

_LENGTHS = {
    "1 to 10 words": 10,
    "11 to 20 words": 20,
    "21 to 40 words": 40,
    "Over 40 words": np.inf,
}
_LABEL_COUNTS = ("No labels", "1 label", "2 labels", "3 labels", "4 or more labels")
_TEST_IDS_2021 = {f"{number:06}" for number in range(6978, 11346)}
_PUBLISHED_2021 = {
    "task1": ("accuracy", {"AI-UPV, the winner": 0.780, "Davies et al.": 0.767}),
    "task2": ("macro_f1", {"AI-UPV, the winner": 0.579, "Davies et al.": 0.535}),
}


def scores(data: ReportData, aligned: AlignedLabels) -> Iterator[Block]:
    task = aligned.task
    groups = {name: rows for name, rows in _groups(data, aligned) if len(aligned.labelled(rows))}
    figures = {name: intervals(aligned.scores, rows) for name, rows in groups.items()}
    for name in figures.keys() & _LABEL_COUNTS:  # ICM weighs labels by their rarity in the group
        figures[name] = {m: figure for m, figure in figures[name].items() if "icm" not in m}
    metrics = [metric for metric in METRIC_NAMES if metric in figures["All"]]
    rows = [
        [
            name,
            f"{len(groups[name]):,}",
            *(with_interval(own[m]) if m in own else "" for m in metrics),
        ]
        for name, own in figures.items()
    ]
    if task in TASKS.values() and {post.id for post in data.posts} == _TEST_IDS_2021:
        ranked_by, systems = _PUBLISHED_2021[task.name]
        rows[1:1] = [
            [
                f"{name}, as published",
                rows[0][1],
                *(f"{value:.3f}" * (m == ranked_by) for m in metrics),
            ]
            for name, value in systems.items()
        ]
    header = ["Posts", "Number", *(METRIC_NAMES[metric] for metric in metrics)]
    yield Grid("scores", "Scores, overall and for groups of posts.", header, rows)

    f1 = intervals(partial(_f1_by_class, aligned), data.rows)
    yield Grid(
        "classes",
        "Scores by class.",
        ["Class", "Posts", "Precision", "Recall", "F1"],
        [
            [
                label,
                f"{own['rows']:,}",
                f"{own['precision']:.3f}",
                f"{own['recall']:.3f}",
                with_interval(f1[label]),
            ]
            for label, own in aligned.by_class(data.rows).items()
        ],
    )


def _groups(data: ReportData, aligned: AlignedLabels) -> Iterator[tuple[str, Rows]]:
    yield "All", data.rows
    for kind, values in (("Language", data.languages), ("Source", data.sources)):
        if 1 < len(distinct := np.unique(values)) <= 10:
            yield from ((f"{kind}: {v or 'not given'}", data.rows[values == v]) for v in distinct)
    words = [len(post.text.split()) for post in data.posts]
    bands = np.searchsorted(list(_LENGTHS.values()), words)
    yield from ((name, data.rows[bands == band]) for band, name in enumerate(_LENGTHS))
    if aligned.task.multi_label:
        rows = aligned.labelled(data.rows)
        counts = np.minimum(aligned.gold.hard[rows, aligned.task.first_class :].sum(axis=1), 4)
        yield from ((name, rows[counts == count]) for count, name in enumerate(_LABEL_COUNTS))


def _f1_by_class(aligned: AlignedLabels, rows: Rows) -> dict[str, float]:
    return {label: own["f1"] for label, own in aligned.by_class(rows).items()}
