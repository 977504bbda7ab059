"""How a run agrees with each group of annotators.

Groups differ in size, and a small group's gold is noisier. So the run is set against one
annotator's answer at a time, which means the same for every group.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.data.labels.annotators import TRAITS, Annotators
from exist_ensemble.report.blocks import Block, Grid, with_interval
from exist_ensemble.report.data import ReportData
from exist_ensemble.scoring.aligned import AlignedLabels, Labels
from exist_ensemble.scoring.bootstrap import Rows, intervals
from exist_ensemble.scoring.metrics import f1
from exist_ensemble.tasks import is_ranked_by_icm

_FEWEST_POSTS = 20
_MOST_GROUPS = 8  # of one trait: the tweets' annotators come from dozens of countries


def annotators(data: ReportData, aligned: AlignedLabels) -> Iterator[Block]:
    task = aligned.task
    given = [
        (row, place, labels)
        for row, own in enumerate(data.annotators)
        for place, labels in enumerate(own.answers.get(task.name, ()))
        if labels
    ]
    if not (given and is_ranked_by_icm(task)):
        return
    rows = np.array([row for row, _, _ in given])
    said = Labels.of_sets(task.labels, (labels for _, _, labels in given)).hard
    agreement = f1(said, aligned.predicted.hard[rows], axis=1)  # of one label each, 0 or 1

    def by_post(values: NDArray[np.generic], chosen: NDArray[np.bool_]) -> NDArray[np.float64]:
        """The mean over the chosen answers, or NaN for a post that has none."""
        sums, counts = (np.bincount(rows, w, len(aligned)) for w in (values * chosen, chosen))
        return sums / np.where(counts, counts, np.nan)

    table = []
    for name, chosen in _groups(data.annotators, [(row, place) for row, place, _ in given]):
        own = by_post(agreement, chosen)
        if len(posts := np.flatnonzero(~np.isnan(own))) >= _FEWEST_POSTS:
            figures = intervals(partial(_means, own, own - by_post(agreement, ~chosen)), posts)
            table.append(
                [
                    name,
                    f"{len(posts):,}",
                    f"{by_post(~said[:, 0], chosen)[posts].mean():.1%}",
                    f"{(~aligned.predicted.hard[posts, 0]).mean():.1%}",
                    with_interval(figures["agreement"]),
                    with_interval(figures["gap"]) if "gap" in figures else "",
                ]
            )
    if table:
        measure = "the F1 of the run's labels against" if task.multi_label else "how often it is"
        yield Grid(
            "annotators",
            f"The run's answer beside each annotator's own. Agreement is {measure} that of one "
            "annotator from the group. The last column subtracts its agreement with the other "
            "annotators of the same posts.",
            ["Annotators", "Posts", "They say sexist", "The run does", "Agreement", "Minus others"],
            table,
        )


def _groups(
    posts: Sequence[Annotators], answers: Sequence[tuple[int, int]]
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Each group's name, and which of the answers are its own."""
    for trait in (trait for trait in TRAITS if trait != "id"):
        values = [own[n] if (own := posts[row].traits.get(trait)) else "" for row, n in answers]
        largest = Counter(filter(None, values)).most_common(_MOST_GROUPS)
        for value in sorted(dict(largest)):
            yield f"{trait.replace('_', ' ').capitalize()}: {value}", np.array(values) == value


def _means(
    agreement: NDArray[np.float64], gap: NDArray[np.float64], rows: Rows
) -> dict[str, float]:
    gaps = gap[rows][~np.isnan(gap[rows])]
    return {"agreement": agreement[rows].mean()} | ({"gap": gaps.mean()} if len(gaps) else {})
