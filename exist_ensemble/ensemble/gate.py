"""Which posts get labels from a task that was trained apart. Its vote gives each at least one."""

import re
from collections.abc import Mapping

from exist_ensemble.ensemble.vote import Answer, Rule
from exist_ensemble.tasks import LATER_TASKS, SEXIST, TASKS, Task

_SEXIST_LABELS = {TASKS["task1"]: SEXIST.label, LATER_TASKS["task1"]: "YES"}
_HARMLESS = re.compile(r"no|none|neutral|(non|not)[ _-]?sexist", re.IGNORECASE)


def has_harmless_label(task: Task) -> bool:
    return any(map(_HARMLESS.fullmatch, task.labels))


def gated(task: Task, answers: Mapping[str, Answer], rules: Mapping[Task, Rule]) -> Answer:
    """In a run with task 1, only its sexist posts have labels, and its probability scales theirs.

    In any other, a label must reach its threshold, unless the task has one for harmless posts.
    """
    own = answers[task.name]
    gates = [(each.name, label) for each, label in _SEXIST_LABELS.items() if each in rules]
    for name, label in [(task.parent.task, task.parent.label)] if task.parent else gates:
        scores = {each: score * answers[name].scores[label] for each, score in own.scores.items()}
        return Answer(own.label if answers[name].label == label else [], scores)
    if has_harmless_label(task):
        return own
    thresholds = dict(zip(task.labels, rules[task].thresholds, strict=False))
    return Answer(
        [each for each in own.label if own.scores[each] >= thresholds.get(each, 0.5)], own.scores
    )
