import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from exist_ensemble import evaluate
from exist_ensemble.scoring.metrics import by_label, of_label_sets, overall
from tests.tiny import write_rows


@given(st.integers(1, 30), st.integers(0, 999))
def test_single_labels_score_as_in_scikit_learn(rows, seed):
    gold, predicted = np.random.default_rng(seed).integers(5, size=(2, rows))
    f1 = reference.f1_score(gold, predicted, labels=range(6), average="macro", zero_division=0)
    wanted = {"accuracy": reference.accuracy_score(gold, predicted), "macro_f1": f1}
    assert overall(gold, predicted, range(6)) == pytest.approx(wanted)


@given(st.integers(1, 30), st.integers(0, 999))
def test_label_sets_score_as_in_scikit_learn(rows, seed):
    sides = np.random.default_rng(seed).random((2, rows, 4)) < 0.3
    ours = of_label_sets(*sides)
    assert [ours["instance_f1"], ours["micro_f1"], ours["jaccard"]] == pytest.approx(
        [
            reference.f1_score(*sides, average="samples", zero_division=1),
            reference.f1_score(*sides, average="micro", zero_division=1),
            reference.jaccard_score(*sides, average="samples", zero_division=1),
        ]
    )
    table = [list(each.values()) for each in by_label(*sides, "abcd").values()]
    wanted = reference.precision_recall_fscore_support(*sides, zero_division=0)
    np.testing.assert_allclose(np.transpose(table), wanted)


def test_a_paired_bootstrap_sees_a_small_steady_gain(tmp_path):
    def file(name, wrong):
        rows = [[n, "non-sexist" if n < wrong else "sexist"] for n in range(400)]
        return write_rows(tmp_path / f"{name}.csv", rows, ["id", "task1"])

    result = evaluate(file("ours", 184), file("gold", 0), against=file("theirs", 200))["task1"]
    margin = 1.96 * np.sqrt(0.04 * 0.96 / 400)  # unpaired, it would be 0.069
    wanted = {"value": 0.04, "low": 0.04 - margin, "high": 0.04 + margin}
    assert result["difference"]["accuracy"] == pytest.approx(wanted, abs=0.004)
