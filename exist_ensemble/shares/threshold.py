"""`threshold`: the score above which to flag posts, for a precision, a recall or a budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions
from exist_ensemble.data.files.table import Source
from exist_ensemble.errors import ExistError
from exist_ensemble.shares.collection import is_binary, open_collection
from exist_ensemble.shares.estimator import Indices, precision_and_recall
from exist_ensemble.shares.gold import read_gold
from exist_ensemble.shares.ppi import Floats, Labelled
from exist_ensemble.shares.survey import survey_of
from exist_ensemble.shares.tally import STEPS, step_of

Goal = Literal["precision", "recall", "budget"]

_FEWEST = 5  # labelled posts that a precision or a recall is chosen by


@dataclass(frozen=True)
class Threshold:
    """What `threshold --json` prints. Precision is None where no labelled post is above it."""

    threshold: float
    precision: float | None
    recall: float
    flagged: float
    """The share of all the posts whose score is above it."""
    precision_low: float
    recall_low: float
    """The lower ends of 95% intervals."""


def find_threshold(
    source: Source,
    golds: Sequence[Source],
    goal: Goal,
    wanted: float,
    reading: ReadOptions = AS_FOUND,
) -> Threshold:
    """`reading` chooses among the answers' rows, and otherwise describes the gold."""
    if not 0 < wanted <= 1:
        raise ExistError(f"The {goal} should be above 0 and at most 1, as 0.8 is; found {wanted}.")
    posts = open_collection(source, None, ReadOptions(where=reading.where))
    if not (is_binary(task := posts.task) and posts.answers.has_scores):
        raise ExistError(f"A threshold needs scores for a yes or a no, and {posts.path} has none.")
    survey = survey_of(posts, read_gold(golds, posts, replace(reading, where={})), with_steps=True)
    whole, counts = survey.sample(task), survey.counts
    assert whole
    sampled = {cell.stratum for cell in counts.sample.cells}
    cells = zip(counts.every.cells, counts.every.posts, strict=True)
    if unknown := sum(int(size) for cell, size in cells if cell.stratum not in sampled):
        raise ExistError(f"{unknown:,} posts are in groups that have no label.", "Label more rows.")
    unlearnt = np.flatnonzero(counts.sample.learnt == 0)
    sample = replace(whole, truth=whole.truth[1], scores=whole.scores[1])[unlearnt]
    if (having := int((sample.truth == 1).sum())) < _FEWEST:
        raise ExistError(
            f"A threshold needs {_FEWEST} posts labelled {task.labels[1]!r} that the run has not "
            f"learnt, and {survey.gold.names} has {having}.",
            "Label another sample.",
        )
    steps, above = step_of(sample.scores), 1 - counts.steps.cumsum() / counts.steps.sum()
    if goal == "budget":
        step = int(np.argmax(above <= wanted + 1e-12))
    else:
        step = _step_for(goal, wanted, sample, steps)
    if above[step := max(step, 1)] <= 0 or step == STEPS:
        raise ExistError(
            f"More than {wanted:g} of the posts have the highest score.", "Allow more."
        )
    found = precision_and_recall(sample, steps > step)
    precision, precision_low = found["precision"][1:3] if "precision" in found else (None, 0)
    recall, recall_low = found["recall"][1:3]
    figures = (round(float(v), 6) for v in (recall, above[step], precision_low, recall_low))
    return Threshold(step / STEPS, precision and round(precision, 6), *figures)


def _step_for(goal: Goal, wanted: float, sample: Labelled, steps: Indices) -> int:
    """The lowest that has the precision, or the highest that has the recall."""
    known = ~np.isnan(sample.truth)
    cuts, places = np.unique(np.append(steps[known], 0), return_inverse=True)

    def above(values: Floats) -> Floats:
        """Their sum over the posts above each cut."""
        each = np.bincount(places[:-1], values[known], len(cuts))
        return np.asarray(np.append(each[:0:-1].cumsum()[::-1], 0))

    right, flagged = above(sample.weights * sample.truth), above(sample.weights)
    if goal == "recall":
        reached = right / (sample.weights @ (sample.truth == 1))
    else:
        reached = right / np.maximum(flagged, 1) * (above(np.ones(len(steps))) >= _FEWEST)
    if not len(enough := np.flatnonzero(reached >= wanted - 1e-9)):
        raise ExistError(
            f"No threshold has a {goal} of {wanted:g} on the labelled posts. The best has "
            f"{np.floor(100 * reached.max()) / 100:.2f}.",
            "Ask for less, or adapt the model with `train --from`.",
        )
    if goal == "precision":  # so that the last post that it takes in is a right one
        enough = enough[right[enough] == right[enough].max()]
    return int(cuts[enough[-1]] + cuts[enough[-1] + 1]) // 2
