"""Hard and soft gold labels from six annotators' answers, by the rules of EXIST 2023 to 2025."""

from collections import Counter
from collections.abc import Mapping, Sequence

from exist_ensemble.errors import expected, listed
from exist_ensemble.tasks import LATER_TASKS, Task

_NO, _UNKNOWN = "NO", "UNKNOWN"
_VOTES_NEEDED = {"task2": 3, "task3": 2}

Answers = Sequence[Sequence[str]]
"""Each annotator's labels."""


def answers_of(task: Task, raw: object) -> Answers:
    """Without the annotators who answered UNKNOWN. Raises `ValueError` for anything unexpected."""
    if not isinstance(raw, list):
        raise ValueError(f"expected a list of {task.name} answers, found {listed([str(raw)])}.")
    answers = []
    for each in raw:
        labels = [
            str(label).strip().upper() for label in (each if isinstance(each, list) else [each])
        ]
        labels = [_NO if label == "-" else label for label in labels if label != _UNKNOWN]
        for label in (label for label in labels if label not in task.labels):
            raise ValueError(
                f"unknown {task.name} answer {label!r:.60}. {expected(label, task.labels)}"
            )
        answers += [labels] if labels else []
    return answers


def soft_gold(task: Task, answers: Answers) -> dict[str, float]:
    votes = _votes(answers)
    return {label: votes[label] / len(answers) for label in task.labels} if answers else {}


def hard_gold(name: str, answers: Mapping[str, Answers]) -> list[str]:
    """The task's labels, or none where the organisers drop the post from its hard gold."""
    no, yes = (_votes(answers["task1"])[label] for label in LATER_TASKS["task1"].labels)
    if no >= yes or name == "task1":
        return [] if no == yes else [_NO if no > yes else "YES"]
    votes = _votes(answers[name])  # in the annotators' order, which settles a tie
    enough = [label for label in votes if label != _NO and votes[label] >= _VOTES_NEEDED[name]]
    return enough if LATER_TASKS[name].multi_label else enough[:1]


def _votes(answers: Answers) -> Counter[str]:
    return Counter(label for labels in answers for label in dict.fromkeys(labels))
