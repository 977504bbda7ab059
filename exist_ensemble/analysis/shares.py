"""`estimate`: each label's share of a collection, and of its groups and periods."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.analysis.answers import AnswerFile, reported
from exist_ensemble.analysis.design import Design
from exist_ensemble.analysis.gold import Gold, read_gold
from exist_ensemble.analysis.periods import Every, Periods
from exist_ensemble.analysis.ppi import Floats, Labelled, labels_needed, share, tuned_power
from exist_ensemble.analysis.randomness import favours_groups, favours_scores
from exist_ensemble.analysis.tally import Cell, Tally, tally
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.errors import ExistError
from exist_ensemble.tasks import Task

Part = tuple[str | None, str | None]
"""A group and a period. None stands for all of them."""


@dataclass(frozen=True)
class Question:
    by: str | None = None
    time: str | None = None
    every: Every = "month"
    width: float = 0.05
    """Of the interval, for which the labels needed are counted."""


@dataclass(frozen=True)
class Share:
    """One item of `estimate --json`."""

    task: str
    label: str
    group: str | None
    period: str | None
    posts: int
    labelled: int
    flagged: float
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    labels_needed: int | None = None


@dataclass(frozen=True)
class Agreement:
    """The model's precision or recall for a label, on the labelled posts that it concerns."""

    task: str
    label: str
    measure: str
    labelled: int
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Findings:
    source: Path
    question: Question
    shares: Sequence[Share]
    """The task's, the whole collection first."""
    categories: Sequence[Share]
    """Those of the tasks under it."""
    agreement: Sequence[Agreement]
    design: Design | None
    """None without gold."""
    notes: Sequence[str]


def estimate(
    answers: AnswerFile, golds: Sequence[Path], question: Question, reading: ReadOptions
) -> Findings:
    if not 0 < question.width < 1:
        raise ExistError(f"--width should be between 0 and 1, as in 0.05; found {question.width}.")
    group = answers.column(question.by, "--by") if question.by else ""
    column = answers.column(question.time, "--time") if question.time else ""
    periods = Periods(question.every, lambda: (r.cells[column] for _, r in answers.answered()))
    gold = read_gold(golds, answers, reading) if golds else Gold({}, None, ())
    design, notes = gold.design or Design(), [*gold.notes]
    stratum = design.by and answers.column(design.by, "the sample's strata")
    counts = tally(answers, gold.rows, stratum, group, (column, periods) if column else None)
    if gold.rows and not design.by and favours_groups(counts):
        counts, design = _stratified_by_group(counts), Design(by=question.by or "")
        notes.append(f"The sample is uneven in {question.by}, so it is taken as stratified by it.")
    if gold.rows and not design.by and favours_scores(counts):
        notes.append(
            "The labelled posts' scores are unlike the others', so they do not look like a random "
            "sample. If they were chosen in any other way, these intervals do not hold."
        )
    shares: dict[Task, list[Share]] = {}
    agreement: list[Agreement] = []
    for task in counts.tasks:
        is_labelled = all(task.name in gold.rows[id_].labels for id_ in counts.ids)
        sample = _sample(counts, task, gold) if gold.rows and is_labelled else None
        shares[task] = [*_shares(counts, task, sample, question)]
        agreement += _agreement(counts, task, sample) if sample else ()
    own = shares.pop(answers.task)
    categories = [each for rest in shares.values() for each in rest]
    source, drawn = answers.table.path, design if gold.rows else None
    return Findings(source, question, own, categories, agreement, drawn, notes)


def _stratified_by_group(counts: Tally) -> Tally:
    every, sample = (
        replace(sums, cells=[cell._replace(stratum=cell.group) for cell in sums.cells])
        for sums in (counts.every, counts.sample)
    )
    return replace(counts, every=every, sample=sample)


def _sample(counts: Tally, task: Task, gold: Gold) -> Labelled:
    """A problem for each label. The weights follow what was labelled, not what was drawn."""
    sizes: dict[str, float] = defaultdict(float)
    for cell, posts in zip(counts.every.cells, counts.every.posts, strict=True):
        sizes[cell.stratum] += posts
    drawn = Counter(cell.stratum for cell in counts.sample.cells)
    places = {name: place for place, name in enumerate(drawn)}
    given = [gold.rows[id_].labels[task.name] for id_ in counts.ids]
    return Labelled(
        truth=np.array([[label in own for own in given] for label in task.labels], float),
        scores=counts.sample.scores[:, counts.tasks[task]].T,
        weights=np.array([sizes[c.stratum] / drawn[c.stratum] for c in counts.sample.cells]),
        strata=np.array([places[cell.stratum] for cell in counts.sample.cells]),
        drawn=np.array([*drawn.values()]),
    )


def _shares(
    counts: Tally, task: Task, sample: Labelled | None, question: Question
) -> Iterator[Share]:
    cells_of, rows_of = (_parts(each.cells, question) for each in (counts.every, counts.sample))
    estimator = sample and _Estimator(counts, task, sample)
    for part in sorted(cells_of, key=_order):
        cells, rows = cells_of[part], rows_of.get(part, np.array([], np.intp))
        posts = int(counts.every.posts[cells].sum())
        flagged = counts.every.flagged[cells, counts.tasks[task]].sum(axis=0) / posts
        totals = estimator.totals(cells, rows, part != (None, None)) if estimator else None
        for place in reported(task):
            name, raw = (task.name, task.labels[place]), _rounded(flagged[place])
            if totals is None:
                yield Share(*name, *part, posts, 0, raw)
                continue
            middle, low, high = map(_rounded, totals[:, place] / posts)
            more = labels_needed(len(rows), posts, high - low, question.width)
            yield Share(*name, *part, posts, len(rows), raw, middle, low, high, more)


class _Estimator:
    """For the labels of one task."""

    def __init__(self, counts: Tally, task: Task, sample: Labelled) -> None:
        self._sample, self._posts = sample, counts.every.posts
        self._scores = counts.every.scores[:, counts.tasks[task]]
        sampled = {cell.stratum for cell in counts.sample.cells}
        self._is_sampled = np.array([cell.stratum in sampled for cell in counts.every.cells])
        self._power = tuned_power(sample, sample.weights.sum())
        errors = sample.truth - self._power[:, None] * sample.scores
        self._error = np.average(errors, axis=1, weights=sample.weights)

    def totals(self, cells: NDArray[np.intp], rows: NDArray[np.intp], is_part: bool) -> Floats:
        """(Estimate, low, high) x labels: how many of the cells' posts have each.

        Posts that no label speaks for, because their part or stratum has none, are guessed at
        from their scores. The interval allows that none of them has the label, and that all do.
        """
        is_reached = self._is_sampled[cells] & bool(len(rows))
        reached, rest = cells[is_reached], cells[~is_reached]
        posts, unknown = self._posts[reached].sum(), self._posts[rest].sum()
        guess = self._power * self._scores[rest].sum(axis=0) + self._error * unknown
        totals = np.array(np.broadcast_arrays(guess.clip(0, unknown), 0, unknown))
        if not posts:
            return totals
        sample, mean = self._sample[rows], self._scores[reached].sum(axis=0) / posts
        found = share(sample, posts, mean, tuned_power(sample, posts, self._power), is_part)
        return np.asarray(totals + posts * np.array([found.estimate, found.low, found.high]))


def _agreement(counts: Tally, task: Task, sample: Labelled) -> Iterator[Agreement]:
    flagged = counts.sample.flagged[:, counts.tasks[task]].T
    measures = {"precision": (flagged, sample.truth), "recall": (sample.truth, flagged)}
    for place in reported(task):
        for name, (concerned, right) in measures.items():
            if len(rows := np.flatnonzero(concerned[place])):
                own = replace(sample, truth=right[place], scores=right[place])[rows]
                found = share(own, own.weights.sum(), is_part=True)
                figures = map(_rounded, (found.estimate, found.low, found.high))
                yield Agreement(task.name, task.labels[place], name, len(rows), *figures)


def _parts(cells: Sequence[Cell], question: Question) -> Mapping[Part, NDArray[np.intp]]:
    """The places of the cells in each part that is reported."""
    places = defaultdict(list)
    for place, cell in enumerate(cells):
        for group in (None, cell.group) if question.by else (None,):
            for period in (None, cell.period) if question.time else (None,):
                places[group, period].append(place)
    return {part: np.array(own) for part, own in places.items()}


def _order(part: Part) -> tuple[object, ...]:
    """The whole, the groups, the periods, and each group's periods."""
    group, period = part
    return period is not None, group is not None, (group or "").casefold(), group, period


def _rounded(value: Floats) -> float:
    return abs(round(float(value), 6))  # never -0.0
