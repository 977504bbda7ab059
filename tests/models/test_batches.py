import torch
from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble.models.batches import TrainingBatches, inference_batches


@given(st.lists(st.integers(1, 99), min_size=4, max_size=99), st.integers(1, 9), st.integers(1, 4))
def test_an_epoch_has_every_row_once_across_processes(lengths, size, processes):
    shares = [list(TrainingBatches(lengths, size, 1, i, processes)) for i in range(processes)]
    assert len({len(share) for share in shares}) == 1
    batches = [batch for share in shares for batch in share]
    assert all(batches)
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))


def test_batches_waste_little_on_padding_and_change_with_the_epoch():
    lengths = [5 + (row * 37) % 90 for row in range(3000)]
    first, second = (list(TrainingBatches(lengths, 32, seed=1, epoch=epoch)) for epoch in (0, 1))
    padded = sum(len(batch) * max(lengths[row] for row in batch) for batch in first)
    assert padded < 1.05 * sum(lengths)
    assert not {frozenset(batch) for batch in first} & {frozenset(batch) for batch in second}


@given(st.lists(st.integers(1, 512), max_size=200))
def test_inference_batches_cover_every_row_within_their_budget(lengths):
    batches = list(inference_batches([torch.zeros(n) for n in lengths], 2048))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert all(len(batch) * max(lengths[row] for row in batch) <= 2048 for batch in batches)
