import pytest
import torch
from torch import nn

from exist_ensemble.models.finegrained.heads import MultiTaskHeads
from exist_ensemble.models.finegrained.hierarchy import AttentiveLSTM
from exist_ensemble.models.finegrained.options import MultiTaskOptions


@pytest.mark.parametrize("lengths", [[1], [3, 1, 7, 2], [2] * 20 + [30, 1, 25]])
def test_a_batch_equals_torchs_bilstm_on_each_sequence_alone(lengths):
    torch.manual_seed(0)
    reader, steps = AttentiveLSTM(5, 4, 6), torch.randn(sum(lengths), 5)
    bilstm = nn.LSTM(5, 4, bidirectional=True)
    reverse = {f"{name}_reverse": weight for name, weight in reader.back.state_dict().items()}
    bilstm.load_state_dict(reader.ahead.state_dict() | reverse)
    alone = [bilstm(sequence)[0] for sequence in steps.split(lengths)]
    wanted = [reader.attention(states).squeeze(1).softmax(0) @ states for states in alone]
    torch.testing.assert_close(reader(steps, torch.tensor(lengths)), torch.stack(wanted))


LABELS = torch.tensor([[1.0, 0, 0], [0, 1, 0], [1, 0, 1], [1, 0, 0]])
TOPICS = torch.tensor([[0.9, 0.1]] * 4)
CLUSTERS = torch.tensor([0, 0, 0, 1])


def term(**setting):
    """What a setting adds to the loss, when every head outputs zeros but Cl-pred's."""

    def loss(settings):
        network = MultiTaskHeads(nn.Identity(), nn.Linear(2, 3), settings, LABELS, CLUSTERS)
        for weight in network.parameters():
            nn.init.zeros_(weight)
        if settings.cl_pred:
            network.cluster_head.bias.data = torch.tensor([0.75, 0.25]).log()
        posts = {"input": torch.ones(8, 2)}
        return network(LABELS, posts, TOPICS, CLUSTERS, torch.ones(4))["loss"].item()

    return loss(MultiTaskOptions(**setting)) - loss(MultiTaskOptions())


@pytest.mark.parametrize(
    ("setting", "added"),
    [
        ({"topic_p": {"topics": 2}}, 0.3 * 0.4**2),
        ({"topic_p": {"topics": 2, "loss": "kl"}}, 0.3 * 0.36806),  # .9 ln 1.8 + .1 ln 0.2
        ({"cl_pred": {"clusters": 2}}, 0.1 * (0.28768 + 1.38629) / 2),  # each cluster counts half
        ({"s_det": True}, 0.1 * 0.69315),
        ({"l_cor": True}, 0.05 * 0.5),
        ({"l_unc": True}, 0.01 * 1),
    ],
)
def test_each_task_and_loss_adds_its_weighted_term(setting, added):
    assert term(**setting) == pytest.approx(added, abs=1e-5)
