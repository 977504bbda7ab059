"""One pass over a file of answers, in memory that grows with its groups and not its rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from exist_ensemble.analysis.answers import AnswerFile
from exist_ensemble.analysis.periods import Periods
from exist_ensemble.analysis.ppi import Floats
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.progress import progress_bar
from exist_ensemble.tasks import Task

MOST_CELLS, MOST_GROUPS = 50_000, 2_000
_CHUNK_ROWS = 4096


class Cell(NamedTuple):
    """Posts that no figure tells apart. What was not asked for is empty."""

    stratum: str
    group: str
    period: str


@dataclass(frozen=True)
class Sums:
    """Over some posts. The arrays are rows x the labels of every task, one task after another."""

    cells: Sequence[Cell]
    posts: Floats
    flagged: Floats
    scores: Floats


@dataclass(frozen=True)
class Tally:
    tasks: Mapping[Task, slice]
    """Where each one's labels lie in the sums."""
    every: Sums
    """A row for each cell."""
    sample: Sums
    """A row for each labelled post, in the order of `ids`."""
    ids: Sequence[str]
    squares: Floats
    """The sum of each label's squared scores."""


def tally(
    answers: AnswerFile,
    ids: Collection[str],
    stratum: str = "",
    group: str = "",
    time: tuple[str, Periods] | None = None,
) -> Tally:
    """`stratum`, `group` and `time` name columns. Only the posts with these `ids` are kept."""
    tasks = [answers.task, *answers.children]
    ends = np.cumsum([len(task.labels) for task in tasks]).tolist()
    places: dict[Cell, int] = {}
    kept: dict[str, tuple[Cell, list[float]]] = {}
    groups: set[str] = set()

    def rows() -> Iterator[list[float]]:
        """The cell's place, 1 for the post itself, its flags and its scores."""
        for id_, record in answers.answered():
            cells = record.cells
            period = time[1].of(cells[time[0]], record.origin) if time else ""
            names = (column and cells[column].strip() for column in (stratum, group))
            if (cell := Cell(next(names), next(names), period)) not in places:
                places[cell] = len(places)
                groups.add(cell.group)
                _check_size(len(groups), len(places))
            row: list[float] = [places[cell], 1]
            for read in (answers.flags, answers.scores):
                for task in tasks:
                    row += read(record, task)
            if id_ in ids and kept.setdefault(id_, (cell, row))[1] is not row:
                raise ExistError(
                    f"{record.origin}: the id {listed([id_])} is used twice, so its label cannot "
                    "be matched to a post. Give every row its own id."
                )
            yield row

    totals, squares, stream = np.zeros((MOST_CELLS, 1 + 2 * ends[-1])), np.zeros(ends[-1]), rows()
    with progress_bar() as bar:
        progress = bar.add_task("reading", total=None)
        while len(chunk := np.array(list(islice(stream, _CHUNK_ROWS)), float)):
            np.add.at(totals, chunk[:, 0].astype(np.intp), chunk[:, 1:])
            squares += (chunk[:, -ends[-1] :] ** 2).sum(axis=0)
            bar.advance(progress, len(chunk))
    missing = [id_ for id_ in ids if id_ not in kept]
    if missing and not (answers.is_narrowed and kept):
        raise ExistError(
            f"{len(missing):,} of the labelled posts are not in {answers.table.path}: "
            f"{listed(missing, most=3)}. Use the answers that the sample was drawn from, and keep "
            "the ids as text."
        )
    labelled = np.array([row[1:] for _, row in kept.values()]).reshape(-1, totals.shape[1])
    return Tally(
        {t: slice(end - len(t.labels), end) for t, end in zip(tasks, ends, strict=True)},
        _sums([*places], totals[: len(places)]),
        _sums([cell for cell, _ in kept.values()], labelled),
        [*kept],
        squares,
    )


def _sums(cells: Sequence[Cell], rows: Floats) -> Sums:
    return Sums(cells, rows[:, 0], *np.hsplit(rows[:, 1:], 2))


def _check_size(groups: int, cells: int) -> None:
    if groups > MOST_GROUPS:
        raise ExistError(f"--by gives over {MOST_GROUPS:,} groups. Choose a coarser column.")
    if cells > MOST_CELLS:
        raise ExistError(
            f"There are over {MOST_CELLS:,} combinations of group and period. Choose a longer "
            "period with --every, or leave out --by."
        )
