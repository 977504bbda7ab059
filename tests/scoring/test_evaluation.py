import pytest

from exist_ensemble import ExistError, evaluate
from tests.tiny import write_rows

GOLD = [
    ["01", "en", "sexist", "objectification"],
    ["02", "en", "non-sexist", "non-sexist"],
    ["03", "es", "sexist", "sexual-violence"],
    ["04", "es", "sexist", "objectification"],
]
PREDICTED = [
    ["04", "non-sexist", "non-sexist"],
    ["03", "sexist", "objectification"],
    ["02", "non-sexist", "non-sexist"],
    ["01", "sexist", "objectification"],
]


def score(tmp_path, predicted, header=("id", "task1", "task2"), **options):
    gold = write_rows(tmp_path / "gold.tsv", GOLD, ["id", "language", "task1", "task2"])
    return evaluate(write_rows(tmp_path / "predicted.csv", predicted, header), gold, **options)


def test_a_worked_example_matched_by_id(tmp_path):
    assert score(tmp_path, PREDICTED) == {
        "task1": {"accuracy": 0.75, "macro_f1": pytest.approx((2 / 3 + 4 / 5) / 2)},
        "task2": {"accuracy": 0.5, "macro_f1": pytest.approx((2 / 3 + 1 / 2) / 6)},
    }


def test_the_breakdown(tmp_path):
    task1 = score(tmp_path, PREDICTED, breakdown=True)["task1"]
    assert task1["by_language"] == {
        "en": {"accuracy": 1, "macro_f1": 1, "rows": 2},
        "es": {"accuracy": 0.5, "macro_f1": pytest.approx(1 / 3), "rows": 2},
    }
    wanted = {"precision": 1, "recall": 2 / 3, "f1": 0.8, "rows": 3}
    assert task1["by_class"]["sexist"] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (PREDICTED[1:], "Missing: '04'. Extra: none"),
        ([*PREDICTED, ["05", "sexist", "objectification"]], "Missing: none. Extra: '05'"),
        ([[row[0][1:], *row[1:]] for row in PREDICTED], "leading zeros"),
        ([*PREDICTED, PREDICTED[0]], "duplicate id '04'"),
        ([["04", "maybe", ""], *PREDICTED[1:]], "line 2: unknown task1 label 'maybe'"),
    ],
)
def test_predictions_that_do_not_match_are_refused(tmp_path, predicted, message):
    with pytest.raises(ExistError, match=message):
        score(tmp_path, predicted)


def test_a_file_without_labels_is_refused(tmp_path):
    with pytest.raises(ExistError, match="no 'task1' column"):
        score(tmp_path, PREDICTED, header=("id", "a", "b"))
