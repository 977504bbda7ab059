"""One answer for a post whose spans the members were asked about apart."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from exist_ensemble.ensemble.early_exit import EarlyExit
from exist_ensemble.ensemble.head import TINY
from exist_ensemble.ensemble.vote import Answers, Indices, Probabilities, Rule, decide
from exist_ensemble.tasks import Task

# False alarms grow in proportion to a text's length, and fall in proportion to the odds that are
# asked of it. So a span's odds are divided by its post's length in words or in spans, over these.
# `benchmarks/ready/long_posts.py` has the validation sets on which they were chosen.
_WORDS, _SPANS = 50, 5
_MOST_DIVISOR = 12  # or no sentence could flag a very long post
_NO = re.compile(r"(no|non|not|none|false|0|neutral|negative|harmless|clean|ok)(\b|_)", re.I)


@dataclass(frozen=True)
class Parts:
    """Where a post's spans are among the texts that the members were asked about."""

    rows: Sequence[int]
    words: int = 0
    """The post's."""
    has_whole: bool = True
    """Whether the last is the whole post."""


def yes_class(task: Task, tasks: Sequence[Task]) -> int | None:
    """For a yes-or-no task: the class that others hang under, or else the second."""
    if task.multi_label or task.parent or len(task.classes) != 2:
        return None
    under = {each.parent.label for each in tasks if each.parent and each.parent.task == task.name}
    if len(under) == 1:
        return task.classes.index(under.pop())
    first_is_no, second_is_no = (bool(_NO.match(label)) for label in task.classes)
    return 0 if second_is_no and not first_is_no else 1


def decide_by_parts(
    rules: Mapping[Task, Rule], found: EarlyExit, posts: Sequence[Parts]
) -> tuple[dict[str, Answers], Indices | None]:
    """Each task's answers, and the row that decided each post's first, if that is yes-or-no.

    Such a task, with those under it, takes the span that is likeliest to be a yes. Any other takes
    the whole post if it was read, and else each label's highest score or each class's mean.
    """
    tasks, last = [*rules], np.array([post.rows[-1] for post in posts])
    split = [number for number, post in enumerate(posts) if len(post.rows) > 1]
    chosen, divisors = dict[str, Indices](), dict[str, Probabilities]()
    for task in tasks:
        if (above := task.parent or task.refines) and above.task in chosen:
            chosen[task.name] = chosen[above.task]
        elif (yes := yes_class(task, tasks)) is not None:
            chosen[task.name], divisors[task.name] = last.copy(), np.ones(len(posts))
            for number in split:
                post, rows = posts[number], np.array(posts[number].rows)
                scores = rules[task].answers(found.for_task(task, rows)).scores
                odds = np.maximum(scores[:, yes], TINY) / np.maximum(scores[:, 1 - yes], TINY)
                length = max(post.words / _WORDS, len({*post.rows}) / _SPANS)
                divisor = min(max(length, 1), _MOST_DIVISOR)
                # A post that was read whole never scores less than it did then.
                most = odds.max() / odds[-1] if post.has_whole else divisor
                chosen[task.name][number] = rows[odds.argmax()]
                divisors[task.name][number] = min(divisor, most)

    def vote(task: Task, asked: Indices) -> Answers:
        members = found.for_task(task, chosen.get(task.name, last))
        if task.name not in chosen:
            for number in (number for number in split if not posts[number].has_whole):
                own = found.for_task(task, np.array(posts[number].rows)).probabilities
                members.probabilities[:, number] = own.max(1) if task.multi_label else own.mean(1)
        answers = rules[task].answers(
            replace(members, probabilities=members.probabilities[:, asked])
        )
        if (yes := yes_class(task, tasks)) is None or task.name not in divisors:
            return answers
        return _discounted(answers, yes, divisors[task.name][asked])

    return decide(tasks, len(posts), vote, everywhere=True), chosen.get(tasks[0].name)


def _discounted(answers: Answers, yes: int, divisors: Probabilities) -> Answers:
    winners, scores, rows = answers.winners.copy(), answers.scores.copy(), divisors > 1
    scores[rows, yes] /= divisors[rows]
    scores[rows] /= scores[rows].sum(axis=1, keepdims=True)
    winners[rows & (scores[:, yes] <= (answers.thresholds or (0.5, 0.5))[yes])] = 1 - yes
    return replace(answers, winners=winners, scores=scores)
