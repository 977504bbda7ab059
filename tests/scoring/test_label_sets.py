import pytest

from exist_ensemble import ExistError, evaluate
from tests.tiny import write_rows


def scores(tmp_path, predicted, gold, **options):
    files = [
        write_rows(tmp_path / f"{name}.tsv", list(enumerate(cells)), ["id", name])
        for name, cells in (("finegrained", predicted), ("labels", gold))
    ]
    return evaluate(*files, **options)["finegrained"]


def test_a_worked_example(tmp_path):
    result = scores(tmp_path, ["a", "B,c", "c", ""], ["a,b", "b", "c", ""], breakdown=True)
    assert result.pop("by_class")["c"] == pytest.approx(
        {"precision": 0.5, "recall": 1, "f1": 2 / 3, "rows": 1}
    )
    assert result.pop("by_language") == {}
    assert result == pytest.approx(
        {
            "instance_f1": (2 / 3 + 2 / 3 + 1 + 1) / 4,
            "macro_f1": (1 + 2 / 3 + 2 / 3) / 3,
            "micro_f1": 6 / 8,
            "jaccard": (1 / 2 + 1 / 2 + 1 + 1) / 4,
            "subset_accuracy": 2 / 4,
            "rows": 4,
        }
    )


@pytest.mark.parametrize("cells", [["a", "a"], ["", ""], ["Pay gap", "Threats,Rape"]])
def test_the_gold_itself_scores_one(tmp_path, cells):
    assert set(scores(tmp_path, cells, cells).values()) == {1}


def test_23_labels_are_merged_to_meet_14(tmp_path):
    merged, fine = ["Sexual assault", "Other,Threats"], ["Rape", "Gaslighting,Threats"]
    assert scores(tmp_path, merged, fine)["jaccard"] == 1
    assert scores(tmp_path, ["Other", "Threats"], ["Gaslighting", "Threats"])["jaccard"] == 0.5


def test_a_misspelt_gold_label_is_named(tmp_path):
    with pytest.raises(
        ExistError, match=r"line 3: unknown finegrained label 'Treats'\. Did you mean 'Threats'"
    ):
        scores(tmp_path, ["Rape", "Threats"], ["Rape,Pay gap", "Treats"])
