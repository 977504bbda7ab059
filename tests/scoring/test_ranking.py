import numpy as np
import pytest
from scipy.stats import binomtest, chi2

from exist_ensemble.scoring import bootstrap
from exist_ensemble.scoring.aligned import AlignedLabels, Labels
from exist_ensemble.scoring.ranking import holm, rank
from exist_ensemble.tasks import LATER_TASKS, TASKS

GOLD = np.arange(300) % 2


def labels(numbers, soft=0.0):
    hard = np.eye(2, dtype=bool)[numbers]
    return Labels(hard, np.where(hard, soft, 1 - soft) if soft else np.zeros(hard.shape))


def wrong_on(rows):
    said = GOLD.copy()
    said[rows] ^= 1
    return AlignedLabels(TASKS["task1"], labels(GOLD), labels(said))


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize(("first", "second"), [(30, 50), (40, 45)])
def test_p_for_accuracy_is_near_mcnemars(first, second):
    systems = [wrong_on(slice(0, first)), wrong_on(slice(100, 100 + second))]
    [difference] = rank(systems, "accuracy").differences
    assert difference.gap.value == pytest.approx((second - first) / 300)
    statistic = (second - first) ** 2 / (first + second)
    assert difference.p == pytest.approx(chi2.sf(statistic, 1), rel=0.2)


def test_four_posts_are_too_few_to_tell():
    [difference] = rank([wrong_on([]), wrong_on([0, 1, 2, 3])], "accuracy").differences
    assert difference.p == binomtest(0, 4).pvalue


def test_equal_systems_are_seldom_told_apart_once_p_is_corrected(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 60)
    random = np.random.default_rng(0)
    studies = [
        rank([wrong_on(random.random(300) < 0.25) for _ in range(6)], "accuracy").differences
        for _ in range(30)
    ]
    assert sum(any(each.p < 0.05 for each in study) for study in studies) > 6
    assert sum(any(each.p_holm < 0.05 for each in study) for study in studies) <= 4


def test_a_lower_cross_entropy_ranks_higher(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 10)
    gold, task = labels(GOLD, 0.9), LATER_TASKS["task1"]
    systems = [AlignedLabels(task, gold, labels(GOLD, share)) for share in (0.6, 0.9)]
    assert rank(systems, "cross_entropy").order == [1, 0]
