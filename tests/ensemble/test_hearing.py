"""Stopping a vote early, on simulated members."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble.ensemble.hearing import Hearing, Need
from exist_ensemble.ensemble.vote import Rule, decide
from exist_ensemble.members.head import Head
from exist_ensemble.members.member import Base, Member
from exist_ensemble.recipe import Training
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
    base, random = Base("en", "", "", ("en",), None), np.random.default_rng(seed)
    members = [Member(Head(tasks), base, Training(), n) for n, tasks in enumerate(heads)]
    hearing, asked = Hearing("en", members, len(ROWS), rules, need), []
    for member in members:
        said = random.dirichlet(np.full(len(member.head.classes), 0.3), len(ROWS))
        asked.append(hearing.worth_asking(member, ROWS))
        hearing.said[member][asked[-1]] = said[asked[-1]]
    answers = decide([FIRST, SECOND], len(ROWS), lambda t, r: rules[t].answers(hearing.poll(t, r)))
    return [each.winners.tolist() for each in answers.values()], asked, hearing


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
    (sexist, _), asked, hearing = vote([(FIRST,)] * 3 + [(SECOND,)], MAJORITY, Need.LABELS)
    first, second = (said.argmax(axis=1) for said in list(hearing.said.values())[:2])
    assert asked[2].tolist() == (first != second).tolist()
    assert asked[3].tolist() == sexist
