"""`estimate`: each label's share of a collection, of its groups and periods, and their changes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

import numpy as np

from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions, plain
from exist_ensemble.data.files.table import Source
from exist_ensemble.errors import ExistError, Option, expected, listed
from exist_ensemble.shares.collection import open_collection, reported
from exist_ensemble.shares.estimator import Estimator, Indices, precision_and_recall
from exist_ensemble.shares.gold import read_gold
from exist_ensemble.shares.periods import Every, Periods, ordinal
from exist_ensemble.shares.ppi import Bounds, Floats, Labelled, labels_needed
from exist_ensemble.shares.survey import Survey, survey_of
from exist_ensemble.shares.tally import Cell
from exist_ensemble.tasks import Task

BLANK = "(blank)"

_Part = tuple[tuple[str, ...] | None, str | None]
"""A group and a period. None stands for all of them."""


@dataclass(frozen=True)
class Question:
    task: str | None = None
    by: Sequence[str] = ()
    time: str | None = None
    every: Every | None = None
    compare: Sequence[str] = ()
    trend: bool = False
    width: float = 0.05
    """Of the interval, for which the labels needed are counted."""

    @property
    def period(self) -> Every:
        return self.every or "month"

    def check(self, has_gold: bool) -> None:
        if not 0 < self.width < 1:
            raise ExistError(
                f"The width should be between 0 and 1, as 0.05 is; found {self.width}."
            )
        if self.period not in get_args(Every):
            raise ExistError(
                f"No period is {self.every!r}.", expected(self.period, get_args(Every))
            )
        if (self.every or self.trend) and not self.time:
            option = Option("name it", "time", "COLUMN")
            raise ExistError(
                "Periods need the column that says when each post was made.", "", option
            )
        if self.compare and not (len(self.compare) == 2 and self.by):
            option = Option("name their column", "by", "COLUMN")
            raise ExistError("A comparison is of two groups.", "", None if self.by else option)
        if (self.compare or self.trend) and not has_gold:
            option = Option("give a labelled sample", "gold", "FILE")
            raise ExistError("What the model flagged shows no difference or trend.", "", option)


@dataclass(frozen=True)
class Share:
    """One item of `estimate --json`."""

    task: str
    label: str
    group: str | None
    period: str | None
    posts: int
    """Those that have an answer, which every share is of."""
    unanswered: int
    labelled: int
    flagged: float | None
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    labels_needed: int | None = None

    @property
    def is_whole(self) -> bool:
        return self.group is None and self.period is None


@dataclass(frozen=True)
class Contrast(Share):
    """Its figures are one group's share less another's, or the change in a period."""

    kind: str = ""


@dataclass(frozen=True)
class Measure:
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
    survey: Survey
    question: Question
    shares: Sequence[Share]
    """The task's, the whole collection first."""
    contrasts: Sequence[Contrast]
    categories: Sequence[Share]
    """Those of the tasks under it."""
    measures: Sequence[Measure]
    uses_scores: bool

    @property
    def has_gold(self) -> bool:
        return bool(self.survey.gold.rows)

    def items(self) -> list[dict[str, Any]]:
        return [asdict(each) for each in (*self.shares, *self.contrasts)]


def find_shares(
    source: Source, golds: Sequence[Source], question: Question, reading: ReadOptions = AS_FOUND
) -> Findings:
    """`reading` chooses among the answers' rows, and otherwise describes the gold."""
    question.check(bool(golds))
    posts = open_collection(source, question.task, ReadOptions(where=reading.where))
    by, time = [posts.column(name, "to group by") for name in question.by], None
    if question.time:
        column, records = posts.column(question.time, "of times"), posts.answers.table.records
        time = column, Periods(question.period, lambda: (r.cells[column] for r in records))
    survey = survey_of(posts, read_gold(golds, posts, replace(reading, where={})), by, time)
    own, *under = (_TaskShares(survey, task, question) for task in posts.tasks)
    return Findings(
        survey,
        question,
        [*own.shares()],
        [*own.difference(), *own.trend()],
        [share for each in under for share in each.shares()],
        [measure for each in (own, *under) for measure in each.measures()],
        bool(own.estimator and own.estimator.uses_scores(*own.places(lambda _: True))),
    )


class _TaskShares:
    def __init__(self, survey: Survey, task: Task, question: Question) -> None:
        self._counts, self._task, self._question = survey.counts, task, question
        self._sample: Labelled | None = survey.sample(task)
        self.estimator = self._sample and Estimator(survey, task, self._sample)

    def places(self, is_inside: Callable[[Cell], object]) -> tuple[Indices, Indices]:
        """Of a part's cells, and of its labelled posts."""
        cells, rows = (
            np.flatnonzero([bool(is_inside(cell)) for cell in sums.cells])
            for sums in (self._counts.every, self._counts.sample)
        )
        return cells, rows

    def shares(self) -> Iterator[Share]:
        counts, width = self._counts, self._question.width
        cells_of, rows_of = (self._parts(each.cells) for each in (counts.every, counts.sample))
        for part in sorted(cells_of, key=_order):
            cells, rows = cells_of[part], rows_of.get(part, np.array([], np.intp))
            posts, found = counts.every.posts[cells].sum(), None
            if self.estimator and posts:
                found = self.estimator.share(cells, rows, is_cautious=part != (None, None))
            name = None if part[0] is None else _name(part[0])
            flagged = self._flagged(cells) / posts if posts else None
            for each in self._items(name, part[1], cells, rows, flagged, found):
                if each.low is None or each.high is None:
                    yield each
                else:
                    more = labels_needed(each.labelled, each.posts, each.high - each.low, width)
                    yield replace(each, labels_needed=more)

    def difference(self) -> Iterator[Contrast]:
        if not (self._question.compare and self.estimator):
            return
        posts = self._counts.every.posts
        groups = {cell.group for cell, n in zip(self._counts.every.cells, posts, strict=True) if n}
        (one, first), (other, second) = (_named(name, groups) for name in self._question.compare)
        if first & second:
            raise ExistError(f"{one!r} and {other!r} have posts in common.", "Compare two others.")
        parts = [self.places(lambda c, own=own: c.group in own) for own in (first, second)]  # type: ignore[misc]
        found = [self.estimator.share(*part, is_cautious=True) for part in parts]
        flagged = [self._flagged(cells) / posts[cells].sum() for cells, _ in parts]
        both = self.places(lambda cell: cell.group in first or cell.group in second)
        figures = flagged[0] - flagged[1], found[0] - found[1]
        for each in self._items(f"{one} minus {other}", None, *both, *figures):
            yield Contrast(**asdict(each), kind="difference")

    def trend(self) -> Iterator[Contrast]:
        if not (self._question.trend and self.estimator):
            return

        def time_of(cell: Cell) -> float:
            return ordinal(cell.period, self._question.period) if cell.period else np.nan

        if not (found := self.estimator.trend(time_of)):
            raise ExistError(
                f"A trend needs labelled posts from at least two {self._question.period}s.",
                "Choose a shorter period, or label more posts.",
            )
        every, (cells, rows) = self._counts.every, self.places(lambda cell: cell.period)
        times, posts = np.array([time_of(every.cells[n]) for n in cells]), every.posts[cells]
        times = times - np.average(times, weights=posts)
        flagged = times @ every.flagged[cells, self._counts.tasks[self._task]] / (posts @ times**2)
        names = [every.cells[n].period for n in cells]
        for each in self._items(None, f"{min(names)} to {max(names)}", cells, rows, flagged, found):
            yield Contrast(**asdict(each), kind="trend")

    def measures(self) -> Iterator[Measure]:
        """On the posts that the run has not learnt."""
        task, labelled = self._task, self._counts.sample
        if not self._sample:
            return
        rows = np.flatnonzero(labelled.learnt == 0)
        sample, flagged = self._sample[rows], labelled.flagged[rows, self._counts.tasks[task]].T > 0
        for place in reported(task):
            own = replace(sample, truth=sample.truth[place])
            for name, (count, *figures) in precision_and_recall(own, flagged[place]).items():
                yield Measure(task.name, task.labels[place], name, count, *map(_rounded, figures))

    def _flagged(self, cells: Indices) -> Floats:
        return np.asarray(self._counts.every.flagged[cells, self._counts.tasks[self._task]].sum(0))

    def _items(
        self,
        group: str | None,
        period: str | None,
        cells: Indices,
        rows: Indices,
        flagged: Floats | None,
        found: Bounds | None,
    ) -> Iterator[Share]:
        task, every = self._task, self._counts.every
        labelled = np.isfinite(self._sample.truth[0, rows]).sum() if self._sample else 0
        sizes = int(every.posts[cells].sum()), int(every.unanswered[cells].sum()), int(labelled)
        for place in reported(task):
            raw = None if flagged is None else _rounded(flagged[place])
            share = Share(task.name, task.labels[place], group, period, *sizes, raw)
            if found:
                middle, low, high = (
                    _rounded(a[place]) for a in (found.estimate, found.low, found.high)
                )
                share = replace(share, estimate=middle, low=low, high=high)
            yield share

    def _parts(self, cells: Sequence[Cell]) -> Mapping[_Part, Indices]:
        """The places of the cells in each part that is reported."""
        places = defaultdict(list)
        for place, cell in enumerate(cells):
            for group in (None, cell.group) if self._question.by else (None,):
                for period in (None, cell.period) if self._question.time else (None,):
                    places[group, period].append(place)
        return {part: np.array(own) for part, own in places.items()}


def _name(group: tuple[str, ...]) -> str:
    return group[0] if len(group) == 1 else ", ".join(value or BLANK for value in group)


def _named(name: str, groups: set[tuple[str, ...]]) -> tuple[str, set[tuple[str, ...]]]:
    """A group by its name, or all those that have this value in one of the columns."""
    for key in (str, plain):
        whole = {group for group in groups if key(_name(group) or BLANK) == key(name or BLANK)}
        having = {(g, place) for g in groups for place, v in enumerate(g) if key(v) == key(name)}
        if len(whole) == 1:
            return _name(min(whole)) or BLANK, whole
        if len({(place, group[place]) for group, place in having}) == 1:
            return name, {group for group, _ in having}
    names = sorted(_name(group) or BLANK for group in groups)
    raise ExistError(f"No single group is named {listed([name])}.", expected(name, names))


def _order(part: _Part) -> tuple[object, ...]:
    """The whole, the groups, the periods, and each group's periods."""
    group, period = part
    return period is not None, group is not None, _name(group or ("",)).casefold(), group, period


def _rounded(value: Floats | float) -> float:
    return round(float(value), 6) + 0.0  # never -0.0
