"""From the training files to each member's rows, with every check that needs no model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from exist_ensemble.data.labels import check_hierarchy, read_labels
from exist_ensemble.data.language import check_language, detect_language
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import content_hash, posts_of, read_input, training_hash
from exist_ensemble.data.sources import Sources
from exist_ensemble.data.split import MIN_CLASS_ROWS, stratified_split
from exist_ensemble.data.unlabelled import read_corpus, shortest
from exist_ensemble.ensemble.part import Part
from exist_ensemble.errors import ExistError
from exist_ensemble.finegrained.corpus import Corpus, read_finegrained
from exist_ensemble.members.member import Lesson, Member
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe
from exist_ensemble.tasks import ENSEMBLE, FINEGRAINED, TASKS


@dataclass(frozen=True)
class Plan:
    """How to train some tasks of one part."""

    name: str
    part: Part
    tasks: list[str]
    texts: Mapping[str, Sequence[str]]
    """Each language's normalised texts, which the lessons' row numbers index."""
    lessons: Sequence[Lesson]
    unlabelled: Mapping[str, Sequence[str]]
    corpus: Corpus | None = None


def plan_ensemble(sources: Sources, recipe: Recipe, tasks: list[str]) -> Plan:
    if recipe.adaptation:
        sources.require("unlabelled", "adaptation")
    path = sources.labelled
    table = read_input(path)
    labels = {name: read_labels(table, TASKS[name]) for name in tasks}
    for name in tasks:
        check_hierarchy(table, TASKS[name])
    posts = posts_of(table)
    languages = list(recipe.backbones)
    for post in posts:
        check_language(post.language, languages, post.origin)
    rows: dict[str, list[int]] = {language: [] for language in languages}
    for row, post in enumerate(posts):
        rows[post.language or detect_language(post.text, languages)].append(row)
    for language in languages:
        if not rows[language]:
            log.warning(f"{path} has no {language!r} rows, so this run leaves that language out.")
            del rows[language]
    texts = {
        language: [normalise(posts[row].text, recipe.normalisation) for row in numbers]
        for language, numbers in rows.items()
    }
    unlabelled, digest = {}, training_hash(table)
    if recipe.adaptation and sources.unlabelled:
        unlabelled = _unlabelled(sources.unlabelled, recipe, texts)
        digest = content_hash(digest, unlabelled)
    all_labels = {name: TASKS[name].labels for name in recipe.tasks}
    part = Part(recipe=recipe, languages=tuple(rows), labels=all_labels, data_sha256=digest)
    lessons = [
        _lesson(
            member, [labels[member.task.name][row] for row in rows[member.language]], recipe, path
        )
        for member in part.members_of(tasks)
    ]
    return Plan(ENSEMBLE, part, tasks, texts, lessons, unlabelled)


def plan_finegrained(sources: Sources, recipe: Recipe, tasks: list[str]) -> Plan:
    corpus = read_finegrained(sources, recipe)
    digest = content_hash(
        *(corpus.labels, corpus.texts, corpus.training, corpus.validation, corpus.unlabelled),
        [astuple(post) for post in corpus.detection],
        corpus.glove and corpus.glove.sha256(),
    )
    labels, language = {FINEGRAINED: corpus.labels}, corpus.languages[0]
    part = Part(recipe=recipe, languages=corpus.languages, labels=labels, data_sha256=digest)
    lessons = [Lesson(m, corpus.training, corpus.validation) for m in part.members_of(tasks)]
    unlabelled = {language: corpus.unlabelled} if corpus.unlabelled else {}
    return Plan(FINEGRAINED, part, tasks, {language: corpus.texts}, lessons, unlabelled, corpus)


def _unlabelled(
    path: Path, recipe: Recipe, texts: Mapping[str, Sequence[str]]
) -> dict[str, list[str]]:
    labelled = (text for each in texts.values() for text in each)
    corpus = read_corpus(path, list(recipe.backbones), recipe.normalisation, labelled)
    present = [language for language in texts if corpus[language]] or list(texts)
    for language in sorted({*texts} - {*present}):
        log.warning(f"{path} has no {language!r} posts, so that backbone is not adapted.")
    return {
        language: shortest(corpus[language], recipe.unlabelled, f"The {language!r} posts of {path}")
        for language in present
    }


def share_out(lessons: Sequence[Lesson], recipe: Recipe, processes: int) -> list[list[Lesson]]:
    """Each process's whole members, in their given order, with about equal work for each."""

    def work(lesson: Lesson) -> float:
        epochs = recipe.tasks[lesson.member.task.name].training.num_train_epochs
        return len(lesson.training) * epochs

    shares: list[list[Lesson]] = [[] for _ in range(processes)]
    for lesson in sorted(lessons, key=work, reverse=True):
        min(shares, key=lambda share: sum(map(work, share))).append(lesson)
    return [sorted(share, key=lessons.index) for share in shares]


def _lesson(member: Member, labels: Sequence[str], recipe: Recipe, path: Path) -> Lesson:
    classes, counts = member.task.classes, Counter(labels)
    rarest = min(classes, key=counts.__getitem__)
    if counts[rarest] < MIN_CLASS_ROWS:
        raise ExistError(
            f"{path}: the {member.task.name} class {rarest!r} is too small to split in "
            f"{member.language!r}: expected at least {MIN_CLASS_ROWS} rows, found "
            f"{counts[rarest]}. Add rows, or train without this task or language."
        )
    targets = {row: classes.index(label) for row, label in enumerate(labels) if label in classes}
    return Lesson(member, *stratified_split(targets, recipe.validation_share, member.seed))
