from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from benchmarks.shares.simulation import Simulation
from exist_ensemble.shares.ppi import (
    Bounds,
    Labelled,
    Timed,
    labels_needed,
    share,
    trend,
    tuned_power,
)


def collection(size, prevalence, skill):
    random = np.random.default_rng(1)
    groups = random.choice(5, size, p=[0.55, 0.25, 0.14, 0.05, 0.01])
    truth = random.random(size) < prevalence * np.array([0.6, 1, 2.2, 0, 2])[groups]
    return truth, expit(1.5 * (random.normal(size=size) + skill * (truth - 0.5) - 0.7)), groups


def simple(truth, scores):
    size = len(truth)
    return Labelled(1.0 * truth, scores, np.ones(size), np.zeros(size, int), np.array([size]))


def test_it_agrees_with_ppi_python():
    """The figures are those of ppi-python 0.2.3's ppi_mean_pointestimate and ppi_mean_ci."""
    truth, scores, _ = collection(500_000, 0.4, 1.5)
    sample = simple(truth[:2000], scores[:2000])
    # Its lam weighs the unlabelled posts' mean, and ours that of all the posts.
    fixed = share(sample, len(truth), scores.mean(), 0.5 / (1 - 2000 / len(truth)))
    assert fixed.estimate == pytest.approx(0.36737557, abs=1e-8)
    # It tunes with the variance of all the scores, and we with the sample's.
    published = [0.36075, 0.34385, 0.37766]
    tuned = share(sample, len(truth), scores.mean(), tuned_power(sample, len(truth)))
    assert [tuned.estimate, tuned.low, tuned.high] == pytest.approx(published, abs=6e-4)


def test_a_trend_and_a_difference_agree_with_ppi_python():
    """The figures are those of ppi-python 0.2.3's ppi_ols_pointestimate and ppi_ols_ci."""
    truth, scores, groups = collection(500_000, 0.4, 1.5)
    times = np.arange(500_000) % 12 + groups
    sample = simple(truth[:2000], scores[:2000])
    power = tuned_power(sample, 500_000)
    layers = replace(sample, truth=np.array([[sample.truth]] * 3), weights=250 * sample.weights)
    every = Timed(times, np.ones(500_000), scores[:, None], scores[:, None], np.ones(500_000, bool))
    found = trend(layers, times[:2000], every, power[None])
    published = [0.00915, 0.00437, 0.01393]
    assert [*found.estimate, *found.low, *found.high] == pytest.approx(published, abs=2e-4)
    parts = []
    for part in (groups == 0, groups == 1):
        own = sample.within(part[:2000])
        each = share(
            own, part.sum(), scores[part].mean(), tuned_power(own, part.sum(), power), True
        )
        parts.append(Bounds(*[each.estimate] * 3, each.low, each.high))
    found, published = parts[0] - parts[1], [-0.1288, -0.1691, -0.0885]
    assert [found.estimate, found.low, found.high] == pytest.approx(published, abs=4e-3)


@pytest.mark.parametrize(("is_part", "method"), [(False, "wilson"), (True, "exact")])
def test_without_scores_it_is_the_textbook_interval(is_part, method):
    found = share(simple(np.arange(300) < 24, np.zeros(300)), 1e12, is_part=is_part)
    expected = binomtest(24, 300).proportion_ci(method=method)
    assert [found.low, found.high] == pytest.approx([*expected], abs=1e-4)


def test_strata_have_the_textbook_mean_and_variance():
    strata, posts = np.repeat([0, 1], 2000), np.array([90_000, 10_000])
    truth = np.concatenate([np.arange(2000) < 400, np.arange(2000) < 1800]) * 1.0
    found = share(Labelled(truth, truth, posts[strata] / 2000, strata, np.array([2000] * 2)), 1e5)
    variance = (0.81 * 0.16 * (1 - 2 / 90) + 0.01 * 0.09 * (1 - 2 / 10)) / 1999
    assert found.estimate == pytest.approx(0.9 * 0.2 + 0.1 * 0.9)
    assert found.high - found.low == pytest.approx(3.92 * variance**0.5, rel=0.005)


def test_taking_a_parts_rows_equals_masking_the_others():
    truth, scores, groups = collection(300, 0.3, 2)
    sample = Labelled(1.0 * truth, scores, 3.0 + groups, groups, np.bincount(groups))
    part = np.arange(300) % 7 == 0
    both = (share(each, 200, 0.3, 0.8) for each in (sample[part.nonzero()[0]], sample.within(part)))
    np.testing.assert_allclose(*([*vars(each).values()] for each in both))


@pytest.mark.parametrize("is_stratified", [False, True])
@pytest.mark.parametrize(("size", "prevalence"), [(1300, 0.08), (20_000, 0.3)])
def test_intervals_cover_the_truth_and_are_narrower(size, prevalence, is_stratified):
    truth, scores, groups = collection(size, prevalence, 2.3)
    simulation = Simulation(truth, scores, 300, groups if is_stratified else None)
    whole = simulation.of()
    assert 0.93 <= whole.coverage <= 0.97
    assert whole.narrower > 0.15
    for part in (*(groups == each for each in range(5)), np.arange(size) % 10 == 0):
        assert simulation.of(part).coverage >= 0.93


@pytest.mark.parametrize("is_stratified", [False, True])
@pytest.mark.parametrize("prevalence", [0.05, 0.3])
def test_differences_and_trends_cover_the_truth(prevalence, is_stratified):
    truth, scores, groups = collection(5000, prevalence, 2.3)
    simulation = Simulation(truth, scores, 300, groups if is_stratified else None, samples=500)
    for other in (1, 2, 3):
        assert simulation.difference(groups == 0, groups == other) >= 0.93
    for times in (np.arange(5000) % 12, np.arange(5000) % 3 + groups**2):
        assert simulation.trend(times) >= 0.93


def test_a_trend_allows_for_stray_dates_that_the_sample_missed():
    """The first month is the worst, and three harmless posts come from years before it."""
    times = np.r_[[-30] * 3, np.arange(1200) % 4]
    truth = np.random.default_rng(0).random(1203) < np.select([times == 0, times > 0], [0.2, 0.05])
    assert Simulation(truth, np.zeros(1203), 300, samples=500).trend(times) >= 0.93


@pytest.mark.parametrize("skill", [0, -2])
def test_a_useless_model_costs_nothing(skill):
    whole = Simulation(*collection(5000, 0.08, skill)[:2], 300).of()
    assert whole.narrower > -0.01
    assert whole.coverage >= 0.93


def test_a_model_with_no_mistake_in_the_sample_is_not_taken_on_trust():
    truth = np.arange(100) < 20
    found = share(simple(truth, 1.0 * truth), 1e6, 0.2, 1)
    assert found.low < 0.185
    assert found.high > 0.215


def test_labelling_every_post_leaves_no_doubt():
    truth, scores, _ = collection(40, 0.3, 1)
    found = share(simple(truth, scores), 40, scores.mean(), 1, is_part=True)
    assert [*vars(found).values()] == pytest.approx([truth.mean()] * 3)


def test_the_labels_needed_give_the_wanted_width():
    truth, scores, _ = collection(5000, 0.2, 2)
    more = labels_needed(300, 5000, Simulation(truth, scores, 300, samples=200).of().width, 0.03)
    width = Simulation(truth, scores, 300 + more, samples=200).of().width
    assert width == pytest.approx(0.03, rel=0.03)
    assert (labels_needed(0, 10**9, 1, 0.1), labels_needed(300, 5000, 0.02, 0.03)) == (385, 0)
