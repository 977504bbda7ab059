"""A task's scores with their intervals: overall, for groups of posts, and by class."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from exist_ensemble.data.files.answer_files import edition_of
from exist_ensemble.markup import DASH
from exist_ensemble.report.blocks import Block, Grid, with_interval
from exist_ensemble.report.data import ReportData
from exist_ensemble.scoring.aligned import AlignedLabels
from exist_ensemble.scoring.bootstrap import Rows, intervals
from exist_ensemble.scoring.metrics import METRIC_NAMES
from exist_ensemble.scoring.references import majority_baseline, published, results_table

_LENGTHS = {
    "1 to 10 words": 10,
    "11 to 20 words": 20,
    "21 to 40 words": 40,
    "Over 40 words": np.inf,
}
_LABEL_COUNTS = ("No labels", "1 label", "2 labels", "3 labels", "4 or more labels")
_EXACT = 12  # digits: a figure that is rounded twice can differ from itself in another table
_UNLABELLED = "No hard label"


def scores(data: ReportData, aligned: AlignedLabels) -> Iterator[Block]:
    task = aligned.task
    medium = edition_of(data.gold)[1] or data.manifest.group_of(task.name).recipe.medium
    note, (header, *rows) = results_table(
        {"This run": aligned.scores(data.rows)}, majority_baseline(aligned), published(task, medium)
    )
    yield Grid("results", f"{task.name} on {len(aligned):,} posts. {note}", header, rows)
    yield _by_group(data, aligned)
    yield _by_class(data, aligned)


def _by_group(data: ReportData, aligned: AlignedLabels) -> Grid:
    groups = {name: rows for name, rows in _groups(data, aligned) if len(rows)}
    figures = {
        name: intervals(aligned.scores, rows, digits=_EXACT) for name, rows in groups.items()
    }
    for name in figures.keys() & _LABEL_COUNTS:  # ICM weighs labels by their rarity in the group
        figures[name] = {m: figure for m, figure in figures[name].items() if "icm" not in m}
    metrics = [m for m in METRIC_NAMES if m in figures["All"] and not m.endswith("_norm")]
    lacks_labels, rows = len(aligned.labelled(data.rows)) < len(aligned), []
    for name, own in figures.items():
        labelled = len(aligned.labelled(groups[name]))
        counts = [labelled, *[len(groups[name]) - labelled] * lacks_labels]
        cells = (with_interval(own[metric]) if metric in own else DASH for metric in metrics)
        rows.append([name, *(f"{count:,}" for count in counts), *cells])
    counted = ["With a hard label", _UNLABELLED] if lacks_labels else ["Number"]
    header = ["Posts", *counted, *(METRIC_NAMES[metric] for metric in metrics)]
    return Grid("scores", "Scores, overall and for groups of posts.", header, rows)


def _by_class(data: ReportData, aligned: AlignedLabels) -> Grid:
    f1 = intervals(partial(_f1_by_class, aligned), data.rows, digits=_EXACT)
    labelled = aligned.labelled(data.rows)
    is_given = aligned.predicted.hard[labelled].sum(axis=0) > 0
    rows = [
        [
            label,
            f"{own['rows']:,}",
            f"{own['precision']:.3f}" if given else DASH,
            *([f"{own['recall']:.3f}", with_interval(f1[label])] if own["rows"] else [DASH] * 2),
        ]
        for (label, own), given in zip(aligned.by_class(data.rows).items(), is_given, strict=True)
    ]
    if others := len(aligned) - len(labelled):
        rows.append([_UNLABELLED, f"{others:,}", *[DASH] * 3])
    caption = "Scores by class." + " A post may be in several." * aligned.task.multi_label
    return Grid("classes", caption, ["Class", "Posts", "Precision", "Recall", "F1"], rows)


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
    return {label: own["f1"] for label, own in aligned.by_class(rows).items() if own["rows"]}
