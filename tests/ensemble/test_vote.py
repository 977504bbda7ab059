from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble.ensemble.vote import decide, majority_vote
from exist_ensemble.tasks import TASKS


def binary(*members):
    sexist = np.array(members, dtype=float)
    return np.stack([1 - sexist, sexist], axis=2)


def test_the_majority_beats_one_confident_member():
    answers = majority_vote(binary([0.6], [0.6], [0.0]))
    assert answers.winners.tolist() == [1]
    np.testing.assert_allclose(answers.scores, [[0.6, 0.4]])


def test_a_tie_goes_to_the_higher_mean():
    assert majority_vote(binary([0.9, 0.6], [0.4, 0.1])).winners.tolist() == [1, 0]


@given(st.integers(1, 7), st.integers(2, 5), st.integers(0, 999))
def test_the_vote_equals_a_naive_loop(members, classes, seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(classes), (members, 20))
    for row, winner in enumerate(majority_vote(probabilities).winners):
        votes = Counter(member[row].argmax() for member in probabilities)
        assert winner == max((n, probabilities[:, row, c].mean(), c) for c, n in votes.items())[2]


def test_task2_is_asked_only_about_sexist_rows_and_scores_six_labels():
    asked = {}

    def ask(task, rows):
        asked[task] = rows.tolist()
        return binary([0.1, 0.8]) if task == "task1" else np.array([[[0, 0.25, 0.75, 0, 0]]])

    answers = decide(list(TASKS.values()), 2, ask)["task2"]
    assert asked == {"task1": [0, 1], "task2": [1]}
    assert [TASKS["task2"].labels[w] for w in answers.winners] == ["non-sexist", "objectification"]
    np.testing.assert_allclose(answers.scores, [[0.9, *[0.02] * 5], [0.2, 0, 0.2, 0.6, 0, 0]])


def test_task2_is_not_asked_when_nothing_is_sexist():
    answers = decide(list(TASKS.values()), 1, lambda task, _: {"task1": binary([0.1])}[task])
    assert answers["task2"].winners.tolist() == [0]
