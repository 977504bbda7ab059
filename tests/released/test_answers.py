"""Tables that 6476a4a's `predict` wrote, beside the scores that its `evaluate` gave them."""

import json
from pathlib import Path

import pytest

from exist_ensemble import evaluate
from exist_ensemble.answers.reading import open_answers

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "answers/expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_table_of_answers_opens_whole(name):
    path, expected = HERE / "answers" / name, EXPECTED[name]["scores"]
    found = evaluate(path, HERE / "data" / EXPECTED[name]["gold"])
    assert found == {task: pytest.approx(scores) for task, scores in expected.items()}
    answers = open_answers(path)
    assert [task.name for task in answers.tasks] == [*expected]
    assert not any(map(answers.unanswered, answers.table.records))
