"""Stopping a vote early, on simulated members."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble.ensemble.early_exit import EarlyExit, Need
from exist_ensemble.ensemble.head import Head
from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.ensemble.vote import Rule, decide
from exist_ensemble.recipe import Normalisation, Training
from exist_ensemble.tasks import TASKS

FIRST, SECOND = TASKS.values()
ROWS = np.arange(60)
MAJORITY = {FIRST: Rule(majority=True), SECOND: Rule(majority=True)}
FITTED = {
    FIRST: Rule(majority=False, temperature=0.7, biases=(0.2, -0.2), thresholds=(0.45, 0.55)),
    SECOND: Rule(majority=False, thresholds=(0.3, 0.3, 0.2, 0.1, 0.1)),
}


def vote(heads, rules, need, seed=0):
    """The labels, and which rows each member was asked about."""
    spec, random = (
        MemberSpec("en", "", "", "", ("en",), Normalisation()),
        np.random.default_rng(seed),
    )
    members = [Member(Head(tasks), spec, Training(), n) for n, tasks in enumerate(heads)]
    early_exit, asked = EarlyExit("en", members, len(ROWS), rules, need), []
    for member in members:
        said = random.dirichlet(np.full(len(member.head.classes), 0.3), len(ROWS))
        asked.append(early_exit.rows_needed(member, ROWS))
        early_exit.probabilities[member][asked[-1]] = said[asked[-1]]
    answers = decide(
        [FIRST, SECOND], len(ROWS), lambda t, r: rules[t].answers(early_exit.for_task(t, r))
    )
    return [each.winners.tolist() for each in answers.values()], asked, early_exit


@pytest.mark.parametrize("rules", [MAJORITY, FITTED])
@given(
    st.lists(st.sampled_from([(FIRST,), (SECOND,), (FIRST, SECOND)]), max_size=6),
    st.integers(0, 99),
)
def test_the_labels_equal_the_full_votes(rules, heads, seed):
    heads = [*heads, (FIRST, SECOND)]
    early, full = (vote(heads, rules, need, seed)[0] for need in (Need.LABELS, Need.EVERYTHING))
    assert early == full


def test_the_third_member_only_breaks_ties_and_task2_hears_only_of_sexist_rows():
    (sexist, _), asked, early_exit = vote([(FIRST,)] * 3 + [(SECOND,)], MAJORITY, Need.LABELS)
    first, second = (said.argmax(axis=1) for said in list(early_exit.probabilities.values())[:2])
    assert asked[2].tolist() == (first != second).tolist()
    assert asked[3].tolist() == sexist
