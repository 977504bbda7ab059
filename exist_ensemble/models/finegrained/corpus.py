"""The posts that the multi-label task learns from, read and checked with no model loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.labels import label_names, read_label_sets, spelled
from exist_ensemble.data.language import check_language
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.data.sources import Sources
from exist_ensemble.data.spellings import with_task_labels
from exist_ensemble.data.split import held_out_rows
from exist_ensemble.data.unlabelled import read_corpus, shortest
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.models.finegrained.detection import Detection, detection_posts
from exist_ensemble.models.finegrained.glove import Glove, read_glove
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe
from exist_ensemble.tasks import FINEGRAINED, SEXIST, TASKS
from exist_ensemble.taxonomies import FROM_DATA, TAXONOMIES, Taxonomy, labels_of, taxonomy_of

MAX_LABELS = 1000
MIN_TRAINING_POSTS = 2


@dataclass(frozen=True)
class Corpus:
    labels: tuple[str, ...]
    languages: tuple[str, ...]
    """The backbone's, then any others that the rows are marked with. One model takes them all."""
    texts: Sequence[str]
    training: Mapping[int, tuple[bool, ...]]
    validation: Mapping[int, tuple[bool, ...]]
    unlabelled: Sequence[str]
    detection: Sequence[Detection]
    glove: Glove | None


@dataclass(frozen=True)
class _Labelled:
    text: str
    language: str
    labels: frozenset[str]


def read_finegrained(sources: Sources, recipe: Recipe) -> Corpus:
    settings, language = recipe.finegrained, next(iter(recipe.backbones))
    if recipe.adaptation or settings.uses_unlabelled:
        sources.require("unlabelled", "adaptation, topic_p, cl_pred and s_det")
    if settings.s_det:
        sources.require("negatives", "s_det")
    table = read_input(
        sources.labelled, [FINEGRAINED, SEXIST.task], ReadOptions.of_training(recipe)
    )
    taxonomy = _taxonomy(settings.labels, table)
    posts = _labelled(table, taxonomy, recipe)
    if sources.validation:
        extra = _labelled(
            read_input(sources.validation, [FINEGRAINED], ReadOptions.beside_training(recipe)),
            taxonomy,
            recipe,
        )
        posts = _without(posts, extra, sources) + extra
        held_out = set(range(len(posts) - len(extra), len(posts)))
    else:
        held_out = held_out_rows(
            [post.text for post in posts], recipe.validation_share, settings.split_seed
        )
    labels, texts = labels_of(taxonomy), [post.text for post in posts]
    targets = [tuple(label in post.labels for label in labels) for post in posts]
    training = {row: target for row, target in enumerate(targets) if row not in held_out}
    _check_training(table.path, [posts[row] for row in training], held_out, labels, recipe)

    def other_posts(path: Path, taken: Sequence[str]) -> list[str]:
        return read_corpus(path, [language], recipe, taken)[language]

    unlabelled, detection = [], []
    if sources.unlabelled and (recipe.adaptation or settings.uses_unlabelled):
        accounts = other_posts(sources.unlabelled, texts)
        unlabelled = shortest(accounts, recipe.unlabelled, f"The posts of {sources.unlabelled}")
        if sources.negatives and settings.s_det:
            pools = {
                True: (sources.unlabelled, unlabelled),
                False: (sources.negatives, other_posts(sources.negatives, [*texts, *accounts])),
            }
            own = [texts[row] for row in training]
            detection = detection_posts(pools, own, settings.s_det.keywords, settings.split_seed)
    glove = settings.hierarchy.glove_file if settings.hierarchy else None
    return Corpus(
        labels=labels,
        languages=tuple(dict.fromkeys([language, *(p.language for p in posts if p.language)])),
        texts=texts,
        training=training,
        validation={row: targets[row] for row in sorted(held_out)},
        unlabelled=unlabelled,
        detection=detection,
        glove=read_glove(Path(glove).expanduser()) if glove else None,
    )


def _taxonomy(named: str | tuple[str, ...], table: Table) -> Taxonomy:
    if named != FROM_DATA:
        return TAXONOMIES[named] if isinstance(named, str) else taxonomy_of(named)
    taxonomy = taxonomy_of(sorted(label_names(table)))
    if not 2 <= (count := len(labels_of(taxonomy))) <= MAX_LABELS:
        raise ExistError(
            f"{table.path}: expected 2 to {MAX_LABELS:,} different labels, found {count:,}: "
            f"{listed(taxonomy, most=3)}. Check that commas separate them in the 'labels' column."
        )
    return taxonomy


def _labelled(table: Table, taxonomy: Taxonomy, recipe: Recipe) -> list[_Labelled]:
    """The rows with labels."""
    advice = f" For another label set, use --set tasks.{FINEGRAINED}.labels={FROM_DATA}."
    table = with_task_labels(table, [TASKS[SEXIST.task]])
    label_sets = read_label_sets(table, taxonomy, advice)
    posts, lacking = [], []
    for record, post, labels in zip(table.records, posts_of(table), label_sets, strict=True):
        check_language(post.language, list(recipe.backbones), post.origin)
        if labels:
            posts.append(
                _Labelled(normalise(post.text, recipe.normalisation), post.language, labels)
            )
        elif spelled(record, SEXIST.task) != SEXIST.otherwise:
            lacking.append(post.origin)
    if lacking:
        log.warning(f"{len(lacking):,} rows have no labels to learn. The first is {lacking[0]}.")
    return posts


def _without(
    posts: list[_Labelled], validation: list[_Labelled], sources: Sources
) -> list[_Labelled]:
    held_out = {post.text.casefold() for post in validation}
    kept = [post for post in posts if post.text.casefold() not in held_out]
    if dropped := len(posts) - len(kept):
        log.warning(
            f"{dropped} rows of the training data are not trained on, because "
            f"{sources.validation} has their texts."
        )
    return kept


def _check_training(
    path: Path, posts: list[_Labelled], held_out: set[int], labels: Sequence[str], recipe: Recipe
) -> None:
    cl_pred = recipe.finegrained.cl_pred
    needed = max(MIN_TRAINING_POSTS, cl_pred.clusters if cl_pred else 0)
    if len(posts) < needed or not held_out:
        raise ExistError(
            f"{path} is too small: expected at least {needed} posts to train on and 1 to validate "
            f"on, found {len(posts)} and {len(held_out)}. Add labelled posts."
        )
    present = {label for post in posts for label in post.labels}
    if absent := [label for label in labels if label not in present]:
        log.warning(f"No training post has {listed(absent)}, so the model cannot learn that.")
