"""Labelled posts to show a model before the one that it is asked about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from exist_ensemble.data.labels.columns import label_set, read_labels
from exist_ensemble.data.labels.spellings import with_task_labels
from exist_ensemble.data.posts import Post, posts_of, read_input
from exist_ensemble.data.text.normalise import wording
from exist_ensemble.errors import ExistError
from exist_ensemble.progress import log
from exist_ensemble.tasks import Task, is_ranked_by_icm, tasks_on


@dataclass(frozen=True)
class Example:
    text: str
    labels: Mapping[str, Sequence[str]]
    """By task."""


def read_examples(file: Path, tasks: Sequence[Task], asked: Sequence[Post]) -> list[Example]:
    """In a fixed random order, and without any copy of an `asked` post.

    Any of those may be held out or scored later, whatever the recipe, fold or sample.
    """
    table = read_input(file, [task.name for task in tasks])
    if table.medium:  # tweets have a label that memes lack
        tasks = [tasks_on(table.medium)[t.name] if is_ranked_by_icm(t) else t for t in tasks]
    table = with_task_labels(table, tasks)
    labels = {task: read_labels(table, task) for task in tasks}
    posts, taken = posts_of(table), {wording(post.text) for post in asked}
    examples = [
        Example(post.text, {task.name: label_set(task, labels[task][row]) for task in tasks})
        for row, post in enumerate(posts)
        if post.text.strip() and wording(post.text) not in taken
    ]
    if not examples:
        raise ExistError(
            f"Every post of {file} is also one to classify, so a score on them would flatter.",
            "Take the examples from other labelled posts, or move them out of the posts' file.",
        )
    if dropped := len(posts) - len(examples):
        log.warning(f"{file}: {dropped:,} examples are left out, as empty or among the posts.")
    Random(0).shuffle(examples)
    return examples
