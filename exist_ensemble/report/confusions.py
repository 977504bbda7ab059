"""Which labels are taken for which, and which go together."""

import json
from collections.abc import Iterator

import numpy as np

from exist_ensemble.models.finegrained import TOPICS_FILE
from exist_ensemble.report import figures
from exist_ensemble.report.blocks import Block, Chart, Grid
from exist_ensemble.report.data import ReportData
from exist_ensemble.run.member_files import opening
from exist_ensemble.scoring.aligned import AlignedLabels


def confusions(data: ReportData, aligned: AlignedLabels) -> Iterator[Block]:
    task, rows = aligned.task, aligned.labelled(data.rows)
    if task.multi_label:
        yield from _label_sets(data, aligned)
        return
    gold, predicted = aligned.gold.hard[rows].astype(int), aligned.predicted.hard[rows].astype(int)
    counts = gold.T @ predicted
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    yield Chart(
        "confusion",
        f"The {len(rows):,} posts with a hard label, by that label and their answer, shaded by "
        "their share of the row.",
        figures.heatmap(counts, shares, task.labels, "Answer", "Gold"),
    )
    if not task.parent:
        return
    kinds = {
        f"Inherited from {task.parent.task}: wrongly {task.parent.label}": counts[0, 1:].sum(),
        f"Inherited from {task.parent.task}: {task.parent.label} was missed": counts[1:, 0].sum(),
        "Its own: the wrong class": counts[1:, 1:].sum() - counts[1:, 1:].trace(),
    }
    errors = max(1, sum(kinds.values()))
    yield Grid(
        "error-sources",
        "Where the errors come from.",
        ["Error", "Posts", "Share of errors"],
        [[kind, f"{count:,}", f"{count / errors:.0%}"] for kind, count in kinds.items()],
    )


def _label_sets(data: ReportData, aligned: AlignedLabels) -> Iterator[Block]:
    task = aligned.task
    gold = aligned.gold.hard[:, task.first_class :].astype(int)
    totals = gold.sum(axis=0)[:, None]
    shares = (gold.T @ gold) / np.where(totals, totals, np.nan)
    np.fill_diagonal(shares, np.nan)
    yield Chart(
        "co-occurrence",
        "Of the posts with the row's gold label, the percentage that have the column's too.",
        figures.heatmap(100 * shares, shares, task.classes),
    )
    classes = sorted(aligned.by_class(data.rows).items(), key=lambda item: -item[1]["rows"])
    labels, own = zip(*(item for item in classes if item[1]["rows"]), strict=True)
    yield Chart(
        "f1-by-frequency",
        "F1 by label, from the most frequent down, with each label's number of posts.",
        figures.bars(labels, [each["f1"] for each in own], [f"{e['rows']:,}" for e in own], "F1"),
    )
    first = data.run / data.manifest.members_of([task.name])[0].path
    if (first / TOPICS_FILE).is_file():
        with opening(first):
            topics = json.loads((first / TOPICS_FILE).read_bytes())
            rows = [[str(number), ", ".join(words)] for number, words in enumerate(topics, start=1)]
        caption = "The top words of the topics that the model learned to predict."
        yield Grid("topics", caption, ["Topic", "Words"], rows, quotes_posts=True)
