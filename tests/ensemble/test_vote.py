from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble.ensemble.head import Head
from exist_ensemble.ensemble.vote import (
    MemberProbabilities,
    Rule,
    calibrated,
    decide,
    majority_vote,
)
from exist_ensemble.tasks import TASKS

for_task = Head(tuple(TASKS.values())).for_task
MAJORITY, MEAN = Rule(majority=True), Rule(majority=False)


def binary(*members):
    sexist = np.array(members, dtype=float)
    return np.stack([1 - sexist, sexist], axis=2)


def voted(probabilities, rule=MAJORITY, voters="abc"):
    return rule.answers(MemberProbabilities("en", voters[: len(probabilities)], probabilities))


@pytest.mark.parametrize(
    ("rule", "winner", "score"),
    [
        (MAJORITY, 1, 0.4),
        (MEAN, 0, 0.4),
        (Rule(majority=False, weights={"en": {"c": 0.1, "a": 0.8, "b": 0.1}}), 1, 0.54),
        (Rule(majority=False, weights={"es": {"a": 1}}), 0, 0.4),
        (Rule(majority=False, biases=(0, np.log(3))), 1, 2 / 3),
        (Rule(majority=True, biases=(0, 0), temperature=0.5), 1, 0.16 / (0.16 + 0.36)),
        (MEAN.with_threshold(0.39), 1, 0.4),
        (MAJORITY.with_threshold(0.41), 0, 0.4),
    ],
)
def test_two_lukewarm_members_against_a_confident_one(rule, winner, score):
    answers = voted(binary([0.6], [0.6], [0.0]), rule)
    assert answers.winners.tolist() == [winner]
    np.testing.assert_allclose(answers.scores, [[1 - score, score]])


def test_a_seats_folds_share_its_weight():
    rule = Rule(majority=False, weights={"en": {"a": 0.75, "b": 0.25}})
    answers = voted(binary([1.0], [0.6], [0.0], [0.4]), rule, voters="aabb")
    assert answers.scores[0, 1] == pytest.approx(0.75 * 0.8 + 0.25 * 0.2)


def test_one_member_serves_both_tasks_even_when_it_is_certain():
    six = np.array([[0.2, 0.4, 0.2, 0.2, 0, 0], [1, 0, 0, 0, 0, 0]])
    np.testing.assert_allclose(for_task(TASKS["task1"], six), [[0.2, 0.8], [1, 0]])
    categories = for_task(TASKS["task2"], six)
    np.testing.assert_allclose(categories, [[0.5, 0.25, 0.25, 0, 0], [0.2] * 5], atol=1e-9)
    np.testing.assert_allclose(calibrated(six, 0.01, np.zeros(6)).sum(axis=1), 1)


def test_a_tie_goes_to_the_higher_mean():
    assert majority_vote(binary([0.9, 0.6], [0.4, 0.1])).tolist() == [1, 0]


@given(st.integers(1, 7), st.integers(2, 5), st.integers(0, 999))
def test_the_vote_equals_a_naive_loop(members, classes, seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(classes), (members, 20))
    for row, winner in enumerate(majority_vote(probabilities)):
        votes = Counter(member[row].argmax() for member in probabilities)
        assert winner == max((n, probabilities[:, row, c].mean(), c) for c, n in votes.items())[2]


def test_task2_is_asked_only_about_sexist_rows_and_scores_six_labels():
    asked = {}

    def ask(task, rows):
        asked[task.name] = rows.tolist()
        return voted(np.array([[[0, 0.25, 0.75, 0, 0]]]) if task.parent else binary([0.1, 0.8]))

    answers = decide(list(TASKS.values()), 2, ask)["task2"]
    assert asked == {"task1": [0, 1], "task2": [1]}
    assert [TASKS["task2"].labels[w] for w in answers.winners] == ["non-sexist", "objectification"]
    np.testing.assert_allclose(answers.scores, [[0.9, *[0.02] * 5], [0.2, 0, 0.2, 0.6, 0, 0]])


def test_task2_is_not_asked_when_nothing_is_sexist():
    votes = {"task1": voted(binary([0.1]))}
    answers = decide(list(TASKS.values()), 1, lambda task, _: votes[task.name])
    assert answers["task2"].winners.tolist() == [0]
