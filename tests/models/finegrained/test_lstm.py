import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence

from exist_ensemble.models.finegrained.lstm import lstm_states


@pytest.mark.parametrize("lengths", [[1], [1, 1], [5], [9, 4, 4, 2, 1]])
@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 0.05)])
@pytest.mark.parametrize("has_operators", [True, False])
def test_states_and_gradients_equal_torchs_packed_lstm(
    lengths, bf16, tolerance, has_operators, monkeypatch
):
    if not has_operators:
        monkeypatch.setattr("exist_ensemble.models.finegrained.lstm._through_tanh", None)
    torch.manual_seed(0)
    lstm = nn.LSTM(5, 4)
    packed = pack_sequence([torch.randn(length, 5, requires_grad=True) for length in lengths])
    outer = torch.randn(sum(lengths), 4)

    def with_gradients(states):
        leaves = [packed.data, *lstm.parameters()]
        return [states.float(), *torch.autograd.grad((states * outer).sum(), leaves)]

    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        ours = lstm_states(lstm, packed.data, packed.batch_sizes)
    wanted = with_gradients(lstm(packed)[0].data)
    torch.testing.assert_close(with_gradients(ours), wanted, atol=tolerance, rtol=tolerance)
