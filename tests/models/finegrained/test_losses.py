import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble.models.finegrained import losses


@st.composite
def cases(draw):
    """Training labels, of which the last never occurs, and a batch's logits."""
    generator = torch.Generator().manual_seed(draw(st.integers(0, 1000)))
    labels = torch.rand(draw(st.integers(1, 12)), 5, generator=generator) < 0.35
    labels[:, -1] = False
    return labels, 3 * torch.randn(draw(st.integers(1, 6)), 5, generator=generator)


def together(labels, i, j):
    return sum(row[i] and row[j] for row in labels.tolist())


def mean(values):
    return sum(values) / len(values) if values else 0


@given(cases())
def test_extended_bce_equals_a_naive_loop(case):
    training, logits = case
    batch = training[torch.arange(len(logits)) % len(training)]
    terms = []
    for values, probabilities in zip(batch.tolist(), logits.double().sigmoid(), strict=True):
        for j, (value, p) in enumerate(zip(values, probabilities, strict=True)):
            alike = sum(row[j] == value for row in training.tolist())
            terms.append(-len(training) / (2 * alike) * math.log(p if value else 1 - p))
    loss = losses.extended_bce(logits, batch, losses.value_weights(training))
    assert loss.item() == pytest.approx(mean(terms), rel=1e-4)


@given(cases(), st.sampled_from([0, 0.05, 0.25, 0.5, 1]))
def test_l_cor_equals_equation_1(case, threshold):
    labels, logits = case
    p, terms = logits.sigmoid().tolist(), []
    for i in range(5):
        for j in range(5):
            if i != j and together(labels, i, i):
                actual = together(labels, i, j) / together(labels, i, i)
                estimate = sum(row[i] * row[j] for row in p) / sum(row[i] for row in p)
                terms += [abs(estimate - actual)] * (actual <= threshold)
    loss = losses.l_cor(logits.sigmoid(), losses.co_occurrence(labels), threshold)
    assert loss.item() == pytest.approx(mean(terms), abs=1e-5)


@given(cases())
def test_l_unc_equals_equation_2(case):
    labels, logits = case
    p, terms = logits.sigmoid().tolist(), []
    for i in range(5):
        for j in range(i + 1, 5):
            if not together(labels, i, j):
                of_i, of_j = sum(row[i] for row in p), sum(row[j] for row in p)
                terms.append(sum(row[i] * row[j] for row in p) * (of_i + of_j) / (of_i * of_j))
    loss = losses.l_unc(logits.sigmoid(), losses.co_occurrence(labels))
    assert loss.item() == pytest.approx(mean(terms), abs=1e-5)


@pytest.mark.parametrize("training", [[[1, 1, 1]], [[1, 0, 0], [1, 1, 0]], [[0, 0, 0]]])
@pytest.mark.parametrize("logit", [-200, -20, 0, 200])
def test_losses_and_gradients_stay_finite_in_bf16(training, logit):
    training = torch.tensor(training)
    logits = torch.full((4, 3), logit, dtype=torch.bfloat16, requires_grad=True)
    counts, weights = losses.co_occurrence(training), losses.value_weights(training)
    with torch.autocast("cpu", torch.bfloat16):
        loss = losses.extended_bce(logits, torch.eye(4, 3), weights)
        loss = loss + losses.l_cor(logits.sigmoid(), counts, 0)
        loss = loss + losses.l_unc(logits.sigmoid(), counts)
    loss.backward()
    assert loss.isfinite()
    assert logits.grad.isfinite().all()


def test_an_empty_pair_set_costs_nothing():
    counts, probabilities = losses.co_occurrence(torch.ones(2, 3)), torch.full((4, 3), 0.5)
    assert losses.l_cor(probabilities, counts, 0.5) == losses.l_unc(probabilities, counts) == 0


def test_no_balance_is_plain_cross_entropy():
    assert (losses.value_weights(torch.eye(5, 3), balance=0) == 1).all()
