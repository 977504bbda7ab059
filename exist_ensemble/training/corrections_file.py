"""The posts that a person has labelled for `train --from`, and the tasks that they teach."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exist_ensemble.data.files.columns import ReadOptions, plain
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.files.rows import POST_COLUMNS
from exist_ensemble.data.files.table import Source
from exist_ensemble.data.labels.columns import numbered
from exist_ensemble.data.labels.draws import COLUMN, DISPUTED, Draw
from exist_ensemble.data.labels.spellings import with_mapped_labels, yes_or_no
from exist_ensemble.data.labels.typed import MODELS_ANSWER, TypedRow, open_typed, typed_rows
from exist_ensemble.data.posts import Post
from exist_ensemble.data.text.language import language_code
from exist_ensemble.data.text.normalise import wording
from exist_ensemble.ensemble.head import Floats
from exist_ensemble.ensemble.vote import Indices
from exist_ensemble.errors import ExistError, Option, listed
from exist_ensemble.inference.screening import screen
from exist_ensemble.progress import log
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.tasks import ENSEMBLE, FINEGRAINED, Task
from exist_ensemble.training.codebook import new_task, with_new_labels

_FEWEST, _MOST = 10, 20_000
_FOLDS = 5
_MOST_SKIPPED = 0.2
_LEARN = Option("learn another column", "task", "NAME")


@dataclass(frozen=True)
class Corrections:
    posts: Sequence[Post]
    """Each with its language."""
    gold: Mapping[Task, Indices]
    """For each task that has enough to learn from, as `numbered` gives it."""
    is_random: bool
    """Whether they are known to show how common each label is."""

    @cached_property
    def folds(self) -> Indices:
        """Copies of a post share one, so that none is scored by what was learnt from its twin."""
        words = [wording(post.text) for post in self.posts]
        numbers = {each: number for number, each in enumerate(dict.fromkeys(words))}
        return np.array([numbers[each] % _FOLDS for each in words])

    def targets(self, task: Task) -> Floats:
        """Rows x classes. A row that does not say which class it has is all zeros."""
        gold = self.gold[task]
        sets = gold if task.multi_label else gold[:, None] == np.arange(len(task.labels))
        return sets[:, task.first_class :].astype(np.float64)


def read_corrections(
    source: Source, manifest: Manifest, names: Sequence[str], reading: ReadOptions
) -> Corrections:
    """`names` are the tasks to learn. By default they are the run's own that have a column."""
    own, asked = {task.name: task for task in manifest.trained}, [*map(plain, names)]
    table = open_typed(
        source, [*(own | dict.fromkeys(asked))], "text", manifest.usual_reading(reading)
    )
    table = _with_no_as_none(table, own)
    learnt = _tasks(table, manifest, asked)
    above = {each.task for task in learnt for each in (task.parent, task.refines) if each}
    tasks = {name: task for name, task in own.items() if name in above}
    every = typed_rows(table, [*(tasks | {task.name: task for task in learnt}).values()])
    labelled = [row for row in every if any(task.name in row.labels for task in learnt)]
    if len(labelled) > _MOST:
        raise ExistError(
            f"{table.path} has {len(labelled):,} labelled posts, and a run is adapted to up to "
            f"{_MOST:,}.",
            "That is enough to train a recipe on.",
        )
    posts, rows, gold = [], [], {}
    for row in labelled:
        cells = row.record.cells
        post = Post(row.id, cells["text"], language_code(cells["language"]), row.record.origin)
        language, reason = screen(post, manifest.languages, manifest.language_detector)
        if not reason:
            posts.append(replace(post, language=language))
            rows.append(row)
    if unread := len(labelled) - len(rows):
        log.warning(f"{unread:,} posts are left out: they are empty, removed or foreign.")
    for task in learnt:
        labels = [row.labels.get(task.name, frozenset()) for row in rows]
        classes = [each for each in labels if each & {*task.classes}]
        if len(classes) >= _FEWEST and len({*classes}) > 1:
            gold[task] = numbered(task, [*map(",".join, labels)])
        elif task != own.get(task.name) or task.name in asked:
            raise _too_little(table, [task], len(classes))
        elif classes:
            log.warning(f"{task.name} is left as it was: it needs {_FEWEST} labels, not all alike.")
    if not gold:
        raise _too_little(table, learnt, len(rows))
    return Corrections(posts, gold, _is_random(every))


def _tasks(table: Table, manifest: Manifest, asked: Sequence[str]) -> list[Task]:
    """As they will be once they are learnt. A parent comes before its children."""
    own = manifest.trained
    for name in asked:
        table.require(name)
    # A child's labels say where its parent applies.
    present = [task for task in own if task.name in table.columns]
    above = {task.parent.task for task in present if task.parent}
    names = asked or [task.name for task in own if task in present or task.name in above]
    others = [c for c in table.columns if c not in (*POST_COLUMNS, COLUMN, MODELS_ANSWER, *names)]
    if not names:
        raise ExistError(
            f"{table.path} has no column for {listed(task.name for task in own)}, only "
            f"{listed(table.columns)}.",
            f"If one of those is {own[0].name}, rename it. Any other is learnt as a new task.",
            replace(_LEARN, value=others[0]) if len(others) == 1 else _LEARN,
        )
    if others and not asked:
        log.info(f"Not learnt: {listed(others)}. To learn a column, name it as a task.")
    new = [name for name in dict.fromkeys(names) if name not in manifest.tasks]
    if new and (ENSEMBLE not in manifest.groups or FINEGRAINED in new):
        raise ExistError(f"This run cannot learn {listed(new)}.", "Train a recipe for it.")
    known = [with_new_labels(table, task, own) for task in own if task.name in names]
    return [*known, *(new_task(table, name, own[0]) for name in new)]


def _with_no_as_none(table: Table, tasks: Mapping[str, Task]) -> Table:
    """So that "not sexist" in a column of categories is not taken for a new category."""
    maps = {}
    for task in tasks.values():
        if task.parent and task.first_class and task.name in table.columns:
            above, taken = tasks[task.parent.task], {*map(plain, task.labels)}
            words = (w for w, label in yes_or_no(above).items() if label != task.parent.label)
            noes = {*words, *above.labels} - {task.parent.label}
            maps[task.name] = {w: task.labels[0] for w in noes if w[1:] and plain(w) not in taken}
    return with_mapped_labels(table, [*maps], maps)


def _is_random(rows: Sequence[TypedRow]) -> bool:
    """Whether every row says so, and none has been deleted or picked out for labelling."""
    cells = {row.record.cells[COLUMN].strip(): row.record.origin for row in rows}
    draws = [Draw.parse(cell, origin) for cell, origin in cells.items() if cell]
    if "" in cells or any(draw.way == DISPUTED for draw in draws):
        return False
    done = [place for place, row in enumerate(rows, start=1) if row.labels]
    is_whole = sum(draw.size for draw in draws) <= len(rows)
    return is_whole and len(done) >= (1 - _MOST_SKIPPED) * done[-1]


def _too_little(table: Table, tasks: Sequence[Task], posts: int) -> ExistError:
    return ExistError(
        f"{table.path} has too little to learn from: {posts:,} labelled posts.",
        f"Label at least {_FEWEST} for {listed(task.name for task in tasks)}, and not all alike.",
    )
