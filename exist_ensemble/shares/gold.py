"""The labels that people gave to samples, from one file or several."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.table import Source
from exist_ensemble.data.labels.columns import has_scores
from exist_ensemble.data.labels.draws import COLUMN, DISPUTED, TRAINING, Draw
from exist_ensemble.data.labels.typed import TypedRow, open_typed, typed_rows
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.shares.collection import Collection, files_read

_ESCAPES = re.compile(r"_x[0-9A-F]{4}_|<U\+\w+>|&#?\w+;|</?\w[^<>]*>")
_NOT_KEPT = re.compile(r"[^a-z0-9]+")


@dataclass(frozen=True)
class GoldRow:
    origin: str
    text: str
    labels: Mapping[str, frozenset[str]]
    """By task. A post that was skipped has none."""


@dataclass(frozen=True)
class Gold:
    rows: Mapping[str, GoldRow] = field(default_factory=dict)
    """By id, down to the last labelled one in each file."""
    draws: Sequence[Draw] = ()
    names: str = ""
    """Of the files, for messages."""
    has_blanks: bool = False
    has_scores: bool = False
    """Whether it was made from a table of answers."""


def read_gold(sources: Sequence[Source], posts: Collection, reading: ReadOptions) -> Gold:
    task, tasks = posts.task, posts.answers.tasks
    own = files_read(posts.path) if posts.path.is_file() else []
    for file in (f for f in files_read(*sources) if f.exists() and any(map(f.samefile, own))):
        raise ExistError(
            f"The gold {file} is the file of answers.", "Give a sample that a person labelled."
        )
    tables = [open_typed(source, [t.name for t in tasks], "id", reading) for source in sources]
    names = " and ".join(str(table.path) for table in tables)
    draws: dict[str, Draw] = {}
    coded: dict[str, list[TypedRow]] = {}
    settled: dict[str, TypedRow] = {}
    has_blanks = False
    for table in tables:
        every = typed_rows(table, tasks, wanted=task)
        cells = {row.record.cells[COLUMN].strip(): row.record.origin for row in every}
        found = {cell: Draw.parse(cell, origin) for cell, origin in cells.items() if cell}
        if TRAINING in (ways := {draw.way for draw in found.values()}):
            raise ExistError(
                f"{table.path} holds posts that were chosen for training, and labelled beside the "
                "model's answers, so they would give a wrong share.",
                "Draw another sample, for an estimate.",
            )
        if DISPUTED in ways:
            settled |= {row.id: row for row in every}
            continue
        done = [place for place, row in enumerate(every) if row.labels]
        if not done:
            raise ExistError(
                f"{table.path} has no labels yet.", f"Fill in its column {task.name!r}."
            )
        # A user's own file may list every post, with labels for a sample of them.
        is_sparse = not found and len(done) < len(every) / 2
        for row in [every[place] for place in done] if is_sparse else every[: done[-1] + 1]:
            coded.setdefault(row.id, []).append(row)
        draws |= found
        has_blanks |= len(done) < len(every)
    if stray := [id_ for id_ in settled if id_ not in coded]:
        raise ExistError(
            f"{settled[stray[0]].record.path} has only the posts on which coders disagreed, which "
            "are not a random sample.",
            "Give the coders' own files as gold too.",
        )
    if not all(any(row.record.cells[COLUMN].strip() for row in own) for own in coded.values()):
        draws[""] = Draw()
    rows = {id_: _merged(own, settled.get(id_), task.name) for id_, own in coded.items()}
    is_copy = task.name not in reading.columns and any(has_scores(t, task.name) for t in tables)
    return Gold(rows, [*draws.values()], names, has_blanks, is_copy)


def is_same_text(first: str, second: str) -> bool:
    """Whatever a spreadsheet, a cell's limit, another encoding or a title has done to either."""
    keys = (_NOT_KEPT.sub("", _ESCAPES.sub("", text[:5000]).lower()) for text in (first, second))
    shorter, longer = sorted(keys, key=len)
    if not (first.strip() and second.strip()):
        return True
    return shorter[:300] in longer if len(shorter) >= 5 else shorter == longer


def _merged(rows: Sequence[TypedRow], settled: TypedRow | None, task: str) -> GoldRow:
    """A label that is disputed, and not settled, is unknown."""
    if settled:
        rows, given = rows[:1], settled.labels
    else:
        given = {name: own for row in rows for name, own in row.labels.items()}
    first = next((row for row in rows if task in row.labels), rows[0])
    for row in (row for row in rows if not settled):
        if task in row.labels and row.labels[task] != first.labels[task]:
            raise ExistError(
                f"{row.record.origin}: the post {listed([row.id])} has another label at "
                f"{first.record.origin}.",
                "Settle it in the sheet that `agreement` writes, and give that as gold too.",
            )
        given = {name: own for name, own in given.items() if row.labels.get(name, own) == own}
    texts = [row.record.cells["text"] for row in rows]
    for row in (r for r, t in zip(rows, texts, strict=True) if not is_same_text(t, max(texts))):
        raise ExistError(
            f"{row.record.origin}: the id {listed([row.id])} has another text in another file.",
            "Give only labels for this collection's posts.",
        )
    return GoldRow(first.record.origin, max(texts), given)
