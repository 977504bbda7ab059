"""The posts that the multi-label task learns from, read and checked with no model loaded."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.labels.columns import label_names, label_set, read_labels, spelled
from exist_ensemble.data.labels.spellings import with_task_labels
from exist_ensemble.data.posts import SAMPLES, content_hash, posts_of, read_input
from exist_ensemble.data.splits.holdout import held_out_rows
from exist_ensemble.data.splits.labelled import Labelled, Row
from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.data.splits.unlabelled import read_corpus, shortest
from exist_ensemble.data.text.language import check_language
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.ensemble.gate import has_harmless_label
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.models.finegrained.detection import Detection, detection_posts
from exist_ensemble.models.finegrained.glove import Glove, read_glove
from exist_ensemble.models.finegrained.options import MultiTaskOptions
from exist_ensemble.models.fitted import Corpus
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe
from exist_ensemble.tasks import FINEGRAINED, SEXIST, TASKS, Task
from exist_ensemble.taxonomies import FROM_DATA, TAXONOMIES, labels_of, taxonomy_of

MAX_LABELS = 1000
MIN_TRAINING_POSTS = 2
_POSTS_A_NEGATIVE = 2


@dataclass(frozen=True)
class Auxiliary:
    detection: Sequence[Detection]
    glove: Glove | None


@dataclass(frozen=True)
class _Labelled:
    text: str
    language: str
    labels: Sequence[str]


def read_accounts(sources: Sources, recipe: Recipe) -> Corpus:
    """One model takes the first backbone's language, and any that the rows are marked with."""
    [(name, declared)], language = recipe.tasks.items(), next(iter(recipe.backbones))
    settings = MultiTaskOptions.model_validate(declared.options)
    if recipe.adaptation or settings.uses_unlabelled:
        sources.require("unlabelled", "adaptation, topic_p, cl_pred and s_det")
    if settings.s_det:
        sources.require("negatives", "s_det")
    table = read_input(sources.labelled, [name, SEXIST.task], ReadOptions.of_training(recipe))
    task = Task(name, labels := _labels(table, name, declared.labels), multi_label=True)
    posts = _labelled(table, task, recipe)
    if sources.validation:
        given = read_input(sources.validation, [name], ReadOptions.beside_training(recipe))
        posts = _without(posts, extra := _labelled(given, task, recipe), sources) + extra
        held_out = set(range(len(posts) - len(extra), len(posts)))
    else:
        held_out = held_out_rows(
            [post.text for post in posts], recipe.validation_share, settings.split_seed
        )
    texts = [post.text for post in posts]
    targets = [tuple(label in post.labels for label in labels) for post in posts]
    training = {row: target for row, target in enumerate(targets) if row not in held_out}
    _check_training(table.path, [posts[row] for row in training], held_out, labels, settings)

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
    harmless = []
    if source := _negatives(sources, task, declared.labels, language):
        others = other_posts(source, [*texts, *unlabelled])
        count = min(len(others), len(training) // _POSTS_A_NEGATIVE)
        harmless = random.Random(settings.split_seed).sample(others, count)
        log.info(f"Learning {count:,} posts of {source} as harmless ones, which have no label.")
    file = settings.hierarchy and settings.hierarchy.glove_file
    glove = read_glove(Path(file).expanduser()) if file else None
    digest = content_hash(  # saved runs depend on it
        *(labels, texts, training, {row: targets[row] for row in sorted(held_out)}, unlabelled),
        [astuple(post) for post in detection],
        glove and glove.sha256(),
        *[harmless] * bool(sources.negatives and harmless and not detection),
    )
    rows = [Row(post.text, post.text, language, {name: ",".join(post.labels)}) for post in posts]
    negatives = [Row(text, text, language, {name: ""}) for text in harmless]
    labelled = table.only(lambda record: bool(record.cells[name].strip()))
    return Corpus(
        Labelled(table.path, rows, negatives, digest, held_out, table=labelled),
        {name: labels},
        tuple(dict.fromkeys([language, *(post.language for post in posts if post.language)])),
        {language: unlabelled} if unlabelled else {},
        Auxiliary(detection, glove),
        has_negatives=bool(detection or harmless),
    )


def _negatives(sources: Sources, task: Task, declared: object, language: str) -> Path | None:
    """A model that has met only accounts of sexism would find one in every post."""
    if has_harmless_label(task):
        return None
    is_sexism = isinstance(declared, str) and declared in TAXONOMIES and language == "en"
    return sources.negatives or (SAMPLES[FINEGRAINED] / "negatives.tsv" if is_sexism else None)


def _labels(table: Table, name: str, declared: Iterable[str]) -> tuple[str, ...]:
    if declared != FROM_DATA:
        return labels_of(TAXONOMIES[declared]) if isinstance(declared, str) else tuple(declared)
    labels = labels_of(taxonomy_of(sorted(label_names(table, name))))
    if not 2 <= len(labels) <= MAX_LABELS:
        raise ExistError(
            f"{table.path}: expected 2 to {MAX_LABELS:,} different labels, found {len(labels):,}: "
            f"{listed(labels, most=3)}. Check that commas separate them in their column."
        )
    return labels


def _labelled(table: Table, task: Task, recipe: Recipe) -> list[_Labelled]:
    """The rows with labels."""
    table.require(task.name)
    table, posts, lacking = with_task_labels(table, [TASKS[SEXIST.task]]), [], []
    advice = f" For another label set, use --set tasks.{task.name}.labels={FROM_DATA}."
    label_sets = [label_set(task, each) for each in read_labels(table, task, advice)]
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
    path: Path,
    posts: list[_Labelled],
    held_out: set[int],
    labels: Sequence[str],
    settings: MultiTaskOptions,
) -> None:
    needed = max(MIN_TRAINING_POSTS, settings.cl_pred.clusters if settings.cl_pred else 0)
    if len(posts) < needed or not held_out:
        raise ExistError(
            f"{path} is too small: expected at least {needed} posts to train on and 1 to validate "
            f"on, found {len(posts)} and {len(held_out)}. Add labelled posts."
        )
    present = {label for post in posts for label in post.labels}
    if absent := [label for label in labels if label not in present]:
        log.warning(f"No training post has {listed(absent)}, so the model cannot learn that.")
