"""From a training file to each member's rows, with every check that needs no model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from exist_ensemble.data.labels import check_hierarchy, read_labels
from exist_ensemble.data.language import check_language, detect_language
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import posts_of, read_input, training_hash
from exist_ensemble.data.split import MIN_CLASS_ROWS, stratified_split
from exist_ensemble.ensemble.manifest import Manifest, new_manifest
from exist_ensemble.errors import ExistError, expected
from exist_ensemble.members.member import Lesson, Member
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe
from exist_ensemble.tasks import TASKS


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    tasks: list[str]
    texts: Mapping[str, Sequence[str]]
    """Each language's normalised texts, which the lessons' row numbers index."""
    lessons: Sequence[Lesson]


def plan_training(path: Path, recipe: Recipe, asked: Sequence[str]) -> Plan:
    for name in asked:
        if name not in recipe.tasks:
            raise ExistError(f"The recipe has no task {name!r}. {expected(name, recipe.tasks)}")
    tasks = [name for name in recipe.tasks if name in asked or not asked]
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
    manifest = new_manifest(recipe, tuple(rows), training_hash(table))
    lessons = [
        _lesson(
            member, [labels[member.task.name][row] for row in rows[member.language]], recipe, path
        )
        for member in manifest.members_of(tasks)
    ]
    texts = {
        language: [normalise(posts[row].text, recipe.normalisation) for row in numbers]
        for language, numbers in rows.items()
    }
    return Plan(manifest, tasks, texts, lessons)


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
