"""The rows that an ensemble learns from: the training file's, then those of the extra files."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.data.files.answer_files import with_golds
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.files.table import Source
from exist_ensemble.data.labels.annotators import has_annotators, judged_by
from exist_ensemble.data.labels.columns import (
    check_hierarchy,
    has_scores,
    label_set,
    read_labels,
    read_scores,
)
from exist_ensemble.data.labels.spellings import is_annotated, with_task_labels
from exist_ensemble.data.posts import Post, content_hash, posts_of, read_input, training_hash
from exist_ensemble.data.splits.holdout import MIN_CLASS_ROWS
from exist_ensemble.data.text.detection import detect_language
from exist_ensemble.data.text.language import check_language
from exist_ensemble.data.text.normalise import normalise, wording
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe
from exist_ensemble.tasks import LATER_TASKS, TWEETS, Task, tasks_on

_SLIPS, _SLIPS_IN_A_SMALL_FILE = 0.02, 0.2  # shares of the rows


@dataclass(frozen=True)
class Row:
    written: str
    text: str
    """Normalised."""
    language: str
    labels: Mapping[str, str]
    """As `read_labels` gives them."""
    soft: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The soft labels to learn in their place, for the tasks that have some."""
    id: str = ""
    original: Post | None = None
    """The post that it is, or is a copy of, where a member finds numbers by id."""
    description: str = ""
    """Of its picture."""

    @cached_property
    def wording(self) -> str:
        return wording(self.written)

    def shares(self, task: Task) -> NDArray[np.float64]:
        """Each label's share of the votes, or zeros where the row has no label."""
        if task.name in self.soft:
            return np.array(self.soft[task.name], np.float64)
        chosen = label_set(task, self.labels[task.name])
        return np.array([label in chosen for label in task.labels], np.float64)


@dataclass(frozen=True)
class Labelled:
    path: Path
    own: Sequence[Row]
    extra: Sequence[Row]
    """Numbered after `own`."""
    sha256: str
    held_out: Collection[int] = ()
    """Those of `own` that come from validation files."""
    originals: Mapping[int, int] = field(default_factory=dict)
    """The number of each translation among `extra`, to that of the row that it translates."""
    table: Table | None = None
    """The training file's posts, with their ids and gold labels."""


def read_labelled(
    source: Source, recipe: Recipe, tasks: Sequence[str], golds: Sequence[Path] = ()
) -> Labelled:
    table = _read(source, recipe, ReadOptions.of_training(recipe), golds)
    own, digest = rows_of(table, recipe, tasks), _hash(table, recipe)
    given, beside = list[Row](), ReadOptions.beside_training(recipe)
    for file in recipe.extra.validation:
        more = _read(file, recipe, replace(beside, annotators=recipe.annotators))
        given += rows_of(more, recipe.model_copy(update={"soft_labels": False}), tasks)
        digest = content_hash(digest, "validation", _hash(more, recipe))
    if copies := {row.wording for row in given}:
        own = [row for row in own if row.wording not in copies]
    held_out, own = range(len(own), len(own) + len(given)), own + given
    if not recipe.extra.files:
        return Labelled(table.path, own, (), digest, held_out, table=table)
    if not recipe.extra.without:
        log.warning("extra.without names no test file, so the extra files may hold test texts.")
    tested, extra = wordings_in(recipe.extra.without), []
    # A copy of one of the training file's texts could cross its split.
    taken, languages = tested | {row.wording for row in own}, {row.language for row in own}
    for file in recipe.extra.files:
        more = _as_extra(_read(file, recipe, beside), recipe)
        rows = rows_of(more, recipe, tasks)
        kept = [n for n, r in enumerate(rows) if r.wording not in taken and r.language in languages]
        leaks = sum(row.wording in tested for row in rows)
        log.info(
            f"{file}: training on {len(kept):,} of {len(rows):,} rows. {leaks:,} are test texts, "
            f"and {len(rows) - len(kept) - leaks:,} are in {table.path} or in a language that it "
            "lacks."
        )
        extra += [
            replace(rows[number], original=None) for number in kept
        ]  # whose ids may be reused
        digest = content_hash(digest, _hash(more, recipe), kept)
    return Labelled(table.path, own, extra, digest, held_out, table=table)


def wordings_in(files: Sequence[Source]) -> set[str]:
    return {wording(post.text) for file in files for post in posts_of(read_input(file, ()))}


def rows_of(table: Table, recipe: Recipe, names: Sequence[str]) -> list[Row]:
    tasks = [recipe.definitions[name] for name in names]
    for task in (task for task in tasks if not has_scores(table, task.name)):
        advice = f" Or leave the task out with --set tasks.{task.name}=null." * bool(task.parent)
        table.require(
            task.name, advice + " Or give the gold files with --gold." * bool(table.edition)
        )
    labels = {task.name: read_labels(table, task) for task in tasks}
    soft = {task.name: read_scores(table, task) for task in tasks if recipe.soft_labels}
    if recipe.soft_labels and not any(map(any, soft.values())):
        log.warning(f"{table.path} has no soft labels, so its hard ones are learned.")
    for task in tasks:
        check_hierarchy(table, task)
        given = zip(labels[task.name], soft.get(task.name) or labels[task.name], strict=True)
        lacking = sum(not any(pair) for pair in given)
        if lacking and (task.parent or not task.multi_label):
            log.info(f"{table.path}: {lacking:,} rows have no {task.name} label to learn.")
    posts = posts_of(table)
    classes = [
        [(task, name) for task in tasks for name in label_set(task, labels[task.name][number])]
        for number in range(len(posts))
    ]
    languages = _languages(table.path, posts, classes, recipe)
    return [
        Row(
            post.text,
            normalise(post.text, recipe.normalisation),
            languages[number],
            {name: labels[name][number] for name in names},
            {name: shares for name in soft if (shares := soft[name][number])},
            post.id,
            replace(post, given={}) if recipe.keyed else None,
        )
        for number, post in enumerate(posts)
    ]


def _read(
    source: Source, recipe: Recipe, reading: ReadOptions, golds: Sequence[Path] = ()
) -> Table:
    table = read_input(source, recipe.definitions, reading)
    table = with_golds(table, golds, reading) if golds else table
    table = table.only(partial(is_annotated, tasks=recipe.definitions))
    return with_task_labels(table, recipe.definitions.values())


def _as_extra(table: Table, recipe: Recipe) -> Table:
    """With the recipe's annotators where it can have them, and the labels of its medium."""
    if recipe.annotators and has_annotators(table):
        table = judged_by(table, recipe.annotators)
    elif recipe.annotators:
        log.warning(f"{table.path} does not say who gave its labels, so all of them are learned.")
    if (
        recipe.medium == TWEETS
        or recipe.definitions.get("task2") != tasks_on(recipe.medium)["task2"]
    ):
        return table
    task, records = LATER_TASKS["task2"], list(table.records)
    if task.name not in table.columns and not has_scores(table, task.name):
        return table
    # Only tweets have REPORTED. Like JUDGEMENTAL, it tells of sexism without being sexist.
    for n, (label, soft) in enumerate(
        zip(read_labels(table, task), read_scores(table, task), strict=True)
    ):
        shares = soft and {"NO": soft[0], "DIRECT": soft[1], "JUDGEMENTAL": min(sum(soft[2:]), 1)}
        cells = dict.fromkeys(c for c in records[n].cells if c.startswith("task2_scores."))
        hard = label.replace("REPORTED", "JUDGEMENTAL")
        records[n] = records[n].with_cells(cells | {"task2": hard, "task2_scores": shares})
    return replace(table, records=records)


def _languages(
    path: Path, posts: Sequence[Post], classes: Sequence[Sequence[object]], recipe: Recipe
) -> list[str]:
    """A language that only detection finds, in too few rows to be trusted, is taken for a slip."""
    known, detector = recipe.languages, recipe.language_detector
    for post in posts:
        check_language(post.language, known, post.origin)
    found = [post.language or detect_language(post.text, known, detector) for post in posts]
    if detector != "words" or not found:  # saved runs keep the languages that they were given
        return found
    counts, every = Counter(found), {each for row in classes for each in row}
    [(usual, _)] = counts.most_common(1)
    for language in counts.keys() - {post.language for post in posts}:
        own = Counter(
            c for row, code in zip(classes, found, strict=True) if code == language for c in row
        )
        can_split = all(own[each] >= MIN_CLASS_ROWS for each in every)
        if counts[language] < len(posts) * (_SLIPS if can_split else _SLIPS_IN_A_SMALL_FILE):
            log.info(
                f"{path}: only {counts[language]:,} rows seem to be {language!r}, so they are "
                f"learned as {usual!r}. A language column would settle it."
            )
            found = [usual if code == language else code for code in found]
    return found


def _hash(table: Table, recipe: Recipe) -> str:
    """Of every task's cells, so that it is the same whichever of them is being trained."""
    if recipe.has_2021_tasks and not recipe.soft_labels:
        return training_hash(table)
    present = [
        t
        for t in recipe.definitions.values()
        if t.name in table.columns or has_scores(table, t.name)
    ]
    soft = [read_scores(table, task) for task in present if recipe.soft_labels]
    return content_hash(training_hash(table), [read_labels(table, t) for t in present], soft)
