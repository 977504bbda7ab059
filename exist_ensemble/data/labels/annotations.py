"""Hard and soft gold labels from the annotators' answers, by the rules of EXIST from 2023 on."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction

from exist_ensemble.errors import expected, listed
from exist_ensemble.tasks import LATER_TASKS, MEDIA, VIDEOS, Task, tasks_on

_NO, _UNKNOWN = "NO", "UNKNOWN"
_VOTES_OF_SIX = {"task1": 1, "task2": 3, "task3": 2}  # task 1 needs only to be the majority
_VOTES_ON_A_VIDEO = dict.fromkeys(LATER_TASKS, 2)

Answers = Sequence[Sequence[str]]
"""Each annotator's labels. One who answered UNKNOWN has none."""


def answers_in(row: Mapping[str, object], medium: str) -> dict[str, Answers]:
    """By task. Raises `ValueError` for anything unexpected."""
    return {
        name: _answers(task, row[key])
        for name, task in tasks_on(medium).items()
        for key in label_keys(name, medium)
        if key in row
    }


def label_keys(name: str, medium: str) -> list[str]:
    """Where the editions keep a task's answers, from the earliest to the latest."""
    numbers = (task_number(name, medium, year) for year in (2024, 2025))
    return [f"labels_task{number}" for number in numbers if number]


def task_number(name: str, medium: str, year: int) -> str:
    """The organisers' own: 2024 counts on from the tweets, and 2025 puts the medium first."""
    place, number = [*MEDIA].index(medium), int(name[-1])
    if year >= 2025:
        return f"{place + 1}_{number}"
    return "" if medium == VIDEOS else str(3 * place + number)


def gold_cells(
    answers: Mapping[str, Answers], medium: str, chosen: Sequence[int] | None = None
) -> dict[str, object]:
    """From the `chosen` annotators, who need their share of the votes that all of them would."""
    if "task1" not in answers:
        return {}
    share = Fraction(1)
    if chosen is not None:
        share = Fraction(len(chosen), len(answers["task1"]))
        answers = {name: [each[place] for place in chosen] for name, each in answers.items()}
    votes = _VOTES_ON_A_VIDEO if medium == VIDEOS else _VOTES_OF_SIX
    needed = {name: math.ceil(count * share) for name, count in votes.items()}
    cells: dict[str, object] = {}
    for name, own in answers.items():
        cells[name] = _hard_gold(name, answers, needed)
        cells[f"{name}_scores"] = _soft_gold(tasks_on(medium)[name], own) or None
    return cells


def _answers(task: Task, raw: object) -> Answers:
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
        answers.append(labels)
    return answers


def _soft_gold(task: Task, answers: Answers) -> dict[str, float]:
    votes, voters = _votes(answers), sum(map(bool, answers))
    return {label: votes[label] / voters for label in task.labels} if voters else {}


def _hard_gold(name: str, answers: Mapping[str, Answers], needed: Mapping[str, int]) -> list[str]:
    """The task's labels, or none where the organisers drop the post from its hard gold."""
    no, yes = (_votes(answers["task1"])[label] for label in LATER_TASKS["task1"].labels)
    if no == yes or max(no, yes) < needed["task1"]:
        return []
    if no > yes or name == "task1":
        return [_NO if no > yes else "YES"]
    votes = _votes(answers[name])  # in the annotators' order, which settles a tie
    enough = [label for label in votes if label != _NO and votes[label] >= needed[name]]
    return enough if LATER_TASKS[name].multi_label else enough[:1]


def _votes(answers: Answers) -> Counter[str]:
    return Counter(label for labels in answers for label in dict.fromkeys(labels))
