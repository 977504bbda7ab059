"""One pass over a table of answers, in memory that grows with its groups and not its rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np

from exist_ensemble.data.files.records import Record
from exist_ensemble.errors import ExistError
from exist_ensemble.progress import progress_bar
from exist_ensemble.shares.collection import Collection
from exist_ensemble.shares.frame import Frames, Stratum
from exist_ensemble.shares.gold import Gold
from exist_ensemble.shares.periods import Periods
from exist_ensemble.shares.ppi import Floats
from exist_ensemble.tasks import Task

MOST_CELLS, MOST_GROUPS = 50_000, 2_000
STEPS = 1_000_000
"""Of a score, as many as a CSV of answers tells apart."""

_CHUNK_ROWS = 4096
_OTHERS = 3000  # unlabelled posts, to compare the labelled ones with
_COUNTS = 3  # of posts that are answered, unanswered and learnt


class Cell(NamedTuple):
    """Posts that no figure tells apart. What was not asked for is empty."""

    stratum: Stratum
    group: tuple[str, ...]
    period: str


class Seen(NamedTuple):
    id: str
    place: int
    record: Record
    cell: Cell
    values: list[float]


@dataclass(frozen=True)
class Sums:
    """Over some posts. `flagged` and `scores` have a column for each label of each task."""

    cells: Sequence[Cell]
    posts: Floats
    unanswered: Floats
    learnt: Floats
    flagged: Floats
    scores: Floats

    @classmethod
    def of(cls, cells: Sequence[Cell], rows: Floats) -> "Sums":
        return cls(cells, *rows[:, :_COUNTS].T, *np.hsplit(rows[:, _COUNTS:], 2))


@dataclass(frozen=True)
class Tally:
    tasks: Mapping[Task, slice]
    """Where each one's labels lie in the sums."""
    every: Sums
    """A row for each cell."""
    sample: Sums
    """A row for each of the `labelled`."""
    labelled: Sequence[Seen]
    others: Sequence[Seen]
    """A random sample of the rest."""
    reasons: Counter[str]
    """Why posts have no answer."""
    steps: Floats
    """How many posts' scores for the second label round up to each of the `STEPS`, if asked."""


def tally(
    posts: Collection,
    gold: Gold,
    frames: Frames,
    by: Sequence[str] = (),
    time: tuple[str, Periods] | None = None,
    with_steps: bool = False,
) -> Tally:
    """`by` and `time` name columns."""
    ends = np.cumsum([len(task.labels) for task in posts.tasks]).tolist()
    width, is_chosen = _COUNTS + 2 * ends[-1], posts.chooser(posts.where)
    places, groups, reasons = dict[Cell, int](), set[tuple[str, ...]](), Counter[str]()
    labelled, others, tasks = list[Seen](), _Reservoir(_OTHERS * bool(gold.rows)), posts.tasks

    def rows() -> Iterator[list[float]]:
        """The cell's place, and then the row's part of the sums."""
        for place, (id_, record) in enumerate(posts.answers.table.identified()):
            reason, chosen = posts.answers.unanswered(record, posts.task), is_chosen(record)
            stratum = frames.add(id_, record, not reason, chosen)
            if not chosen:
                continue
            group = tuple(record.cells[column].strip() for column in by)
            if (cell := Cell(stratum, group, _period(record, time, reason))) not in places:
                places[cell] = len(places)
                groups.add(group)
                _check_size(len(groups), len(places))
            if reason:
                reasons[reason.partition(":")[0]] += 1
                values = [0.0, 1, *[0] * (width - 2)]
            else:
                values = _values(posts, tasks, record)
                keep = labelled.append if id_ in gold.rows else others.add
                keep(Seen(id_, place, record, cell, values))
            yield [places[cell], *values]

    totals, steps, stream = (
        np.zeros((MOST_CELLS, width)),
        np.zeros(with_steps * (STEPS + 1)),
        rows(),
    )
    with progress_bar() as bar:
        progress = bar.add_task("reading", total=None)
        while len(chunk := np.array(list(islice(stream, _CHUNK_ROWS)), float)):
            np.add.at(totals, chunk[:, 0].astype(np.intp), chunk[:, 1:])
            if with_steps:
                np.add.at(steps, step_of(chunk[:, 1 - ends[-1]]), chunk[:, 1])
            bar.advance(progress, len(chunk))
    if not totals[:, 0].any():
        raise posts.nothing_chosen()
    own = np.array([each.values for each in labelled], float).reshape(-1, width)
    return Tally(
        {t: slice(end - len(t.labels), end) for t, end in zip(tasks, ends, strict=True)},
        Sums.of([*places], totals[: len(places)]),
        Sums.of([each.cell for each in labelled], own),
        labelled,
        others.kept,
        reasons,
        steps,
    )


def step_of(scores: Floats) -> np.ndarray:
    return np.asarray(np.ceil(scores * STEPS - 1e-4), np.intp)


class _Reservoir:
    """Vitter's algorithm R."""

    def __init__(self, size: int) -> None:
        self.kept, self._size, self._seen, self._random = list[Seen](), size, 0, Random(0)

    def add(self, post: Seen) -> None:
        self._seen += 1
        if len(self.kept) < self._size:
            self.kept.append(post)
        elif (place := int(self._random.random() * self._seen)) < self._size:
            self.kept[place] = post


def _values(posts: Collection, tasks: Sequence[Task], record: Record) -> list[float]:
    answers, flags, scores = posts.answers, list[float](), list[float]()
    for task in tasks:
        none = [0.0] * len(task.labels) if answers.unanswered(record, task) else None
        flags += none or answers.flags(record, task)
        scores += none or answers.scores(record, task)
    return [1, 0, answers.learnt(record), *flags, *scores]


def _period(record: Record, time: tuple[str, Periods] | None, is_unanswered: object) -> str:
    """A malformed row's cells may be out of place."""
    if time:
        with suppress(*[ExistError] * bool(is_unanswered)):
            return time[1].of(record.cells[time[0]], record.origin)
    return ""


def _check_size(groups: int, cells: int) -> None:
    if groups > MOST_GROUPS:
        raise ExistError(f"There are over {MOST_GROUPS:,} groups.", "Choose a coarser column.")
    if cells > MOST_CELLS:
        raise ExistError(
            f"There are over {MOST_CELLS:,} combinations of group and period.",
            "Choose a longer period, or fewer groups.",
        )
