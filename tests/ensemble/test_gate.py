import pytest

from exist_ensemble.ensemble.gate import gated
from exist_ensemble.ensemble.vote import Answer, Rule
from exist_ensemble.tasks import FINEGRAINED, LATER_TASKS, TASKS, Task

RULE = Rule(majority=False, thresholds=(0.3, 0.5))


def answer(score, other="Pay gap", first=None):
    task = Task(FINEGRAINED, ("Threats", other), multi_label=True)
    answers, rules = {task.name: Answer(["Threats"], {"Threats": score, other: 0})}, {task: RULE}
    if first:
        task1, label = first
        answers["task1"], rules[task1] = Answer(label, dict.fromkeys(task1.labels, 0.5)), RULE
    return gated(task, answers, rules)


def test_alone_a_label_must_reach_its_threshold():
    assert (answer(0.3).label, answer(0.29).label) == (["Threats"], [])


def test_a_task_that_can_call_a_post_harmless_keeps_its_nearest_label():
    assert answer(0.1, "neutral").label == ["Threats"]
    assert answer(0.1, "Non-sexual violence").label == []


@pytest.mark.parametrize("task1", [TASKS["task1"], LATER_TASKS["task1"]])
def test_task_1_decides_in_every_edition(task1):
    no, yes = task1.labels
    assert answer(0.9, first=(task1, no)) == Answer([], {"Threats": 0.45, "Pay gap": 0})
    assert answer(0.1, first=(task1, yes)).label == ["Threats"]
