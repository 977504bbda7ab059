from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble.data.splits.holdout import stratified_split


def test_each_seed_has_its_own_stratified_80_20_split():
    targets = {row: int(row < 30) for row in range(100)}
    training, validation = stratified_split(targets, 0.2, seed=1)
    assert Counter(validation.values()) == {0: 14, 1: 6}
    assert (training, validation) == stratified_split(targets, 0.2, seed=1)
    assert validation != stratified_split(targets, 0.2, seed=2)[1]


@given(st.lists(st.integers(2, 30), min_size=2, max_size=5), st.floats(0.01, 0.5))
def test_two_rows_a_class_are_enough_to_split(sizes, share):
    targets = dict(enumerate(label for label, size in enumerate(sizes) for _ in range(size)))
    training, validation = stratified_split(targets, share, seed=0)
    assert training | validation == targets
    assert not training.keys() & validation.keys()
    assert len(set(training.values())) == len(sizes)
