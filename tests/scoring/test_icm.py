"""Small cases whose answers are those of PyEvALL 0.2.11, the official scorer."""

import pytest

from exist_ensemble import ExistError, evaluate
from exist_ensemble.tasks import LATER_TASKS
from tests.tiny import write_json

HARD, SOFT = ("icm", "icm_norm", "macro_f1"), ("icm_soft", "icm_soft_norm", "cross_entropy")
CASES = [  # a number is a label, a list a set of them, and a tuple the soft labels
    ("task1", [0, 1, 1, 0, 0], [0, 1, 0, 1, 0], [-0.264386, 0.363852, 0.583333]),
    ("task2", [0, 1, 1, 2, 0], [0, 2, 1, 3, 1], [-0.773184, 0.245985, 0.388889]),
    (
        "task3",
        [[0], [1, 2], [2], [3, 4], [0]],
        [[1], [1], [2, 5], [0], [0]],
        [-1.215363, 0.218133, 0.366667],
    ),
    (
        "task1",
        [(1, 0), (0.5, 0.5), (0, 1), (0.75, 0.25)],
        [(0.9, 0.1), (0.3, 0.7), (0.4, 0.6), (1, 0)],
        [-0.089095, 0.486073, 1.127844],
    ),
    (
        "task2",
        [(1, 0, 0, 0), (0.5, 0.25, 0.25, 0), (0, 0.5, 0, 0.5), (0.25, 0.75, 0, 0)],
        [(0.7, 0.1, 0.1, 0.1), (0.2, 0.5, 0.3, 0), (0.1, 0.2, 0.3, 0.4), (0, 0, 1, 0)],
        [0.025977, 0.502436, 3.540308],
    ),
    (
        "task3",
        [(1, 0, 0, 0, 0, 0), (0.5, 0.5, 0.25, 0, 0, 0.25), (0, 0.75, 1, 0.25, 0.5, 0)],
        [(0.8, 0.1, 0.1, 0, 0, 0.05), (0.3, 0.6, 0.1, 0.2, 0, 0.1), (0.1, 0.5, 0.7, 0, 1, 0.3)],
        [-3.73936, 0.237398],
    ),
]


def scores(tmp_path, task, gold, predicted, year=2024):
    labels = LATER_TASKS[task].labels

    def value(given):
        if isinstance(given, tuple):
            return dict(zip(labels, given, strict=True))
        return [labels[n] for n in given] if isinstance(given, list) else labels[given]

    def file(name, values):
        key = "soft_label" if isinstance(values[0], tuple) else "hard_label"
        by_id = {str(n): {key: value(each)} for n, each in enumerate(values)}
        listed = [{"test_case": "EXIST2024", "id": n, "value": v[key]} for n, v in by_id.items()]
        return write_json(tmp_path / name, by_id if year == 2023 else listed)

    return evaluate(file("ours.json", predicted), file("truth.json", gold))[task]


@pytest.mark.parametrize("year", [2023, 2024])
@pytest.mark.parametrize(("task", "gold", "predicted", "official"), CASES)
def test_the_official_scores(tmp_path, year, task, gold, predicted, official):
    result = scores(tmp_path, task, gold, predicted, year)
    names = (SOFT if isinstance(gold[0], tuple) else HARD)[: len(official)]
    assert [result[name] for name in names] == pytest.approx(official, abs=1e-6)


def test_a_post_that_the_gold_drops_lowers_only_macro_f1(tmp_path):
    result = scores(tmp_path, "task1", [0, 1], [0, 1, 1])
    assert result == pytest.approx({"accuracy": 1, "macro_f1": 5 / 6, "icm": 1, "icm_norm": 1})


def test_hard_labels_are_not_scored_against_soft_ones(tmp_path):
    with pytest.raises(ExistError, match="of the same kind"):
        scores(tmp_path, "task1", [(1, 0), (0, 1)], [0, 1])
