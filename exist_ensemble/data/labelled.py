"""The rows that an ensemble learns from: the training file's, then those of the extra files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from exist_ensemble.data.labels import check_hierarchy, read_labels
from exist_ensemble.data.language import check_language, detect_language
from exist_ensemble.data.normalise import normalise, wording
from exist_ensemble.data.posts import content_hash, posts_of, read_input, training_hash
from exist_ensemble.data.records import Table
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe
from exist_ensemble.tasks import TASKS


@dataclass(frozen=True)
class Row:
    text: str
    """Normalised."""
    wording: str
    language: str
    labels: Mapping[str, str]


@dataclass(frozen=True)
class Labelled:
    path: Path
    own: Sequence[Row]
    extra: Sequence[Row]
    """Numbered after `own`."""
    sha256: str


def read_labelled(path: Path, recipe: Recipe, tasks: Sequence[str]) -> Labelled:
    table = read_input(path)
    own, digest = _rows(table, recipe, tasks), training_hash(table)
    extra: list[Row] = []
    if recipe.extra.files and not recipe.extra.without:
        log.warning("extra.without names no test file, so the extra files may hold test texts.")
    tested = {
        wording(post.text)
        for file in (recipe.extra.without if recipe.extra.files else ())
        for post in posts_of(read_input(Path(file).expanduser(), ()))
    }
    # A copy of one of the training file's texts could cross its split.
    taken, languages = tested | {row.wording for row in own}, {row.language for row in own}
    for file in recipe.extra.files:
        table = read_input(Path(file).expanduser())
        rows = _rows(table, recipe, tasks)
        kept = [n for n, r in enumerate(rows) if r.wording not in taken and r.language in languages]
        leaks = sum(row.wording in tested for row in rows)
        log.info(
            f"{file}: training on {len(kept):,} of {len(rows):,} rows. {leaks:,} are test texts, "
            f"and {len(rows) - len(kept) - leaks:,} are in {path} or in a language that it lacks."
        )
        extra += [rows[number] for number in kept]
        digest = content_hash(digest, training_hash(table), kept)
    return Labelled(path, own, extra, digest)


def _rows(table: Table, recipe: Recipe, tasks: Sequence[str]) -> list[Row]:
    for name in (name for name in tasks if TASKS[name].parent):
        table.require(name, f" Or leave the task out with --set tasks.{name}=null.")
    labels = {name: read_labels(table, TASKS[name]) for name in tasks}
    for name in tasks:
        check_hierarchy(table, TASKS[name])
    posts, languages = posts_of(table), recipe.languages
    for post in posts:
        check_language(post.language, languages, post.origin)
    return [
        Row(
            normalise(post.text, recipe.normalisation),
            wording(post.text),
            post.language or detect_language(post.text, languages),
            {name: labels[name][number] for name in tasks},
        )
        for number, post in enumerate(posts)
    ]
