import pytest
import torch

from exist_ensemble.models.transformer.dropout import byte_dropout, use_byte_dropout
from exist_ensemble.models.transformer.layers import FAMILIES, FrozenLayers, TrainableLayers
from exist_ensemble.models.transformer.packing import pack
from exist_ensemble.models.transformer.storage import load_model
from exist_ensemble.models.transformer.tokens import pad
from tests.tiny import save_backbone


@pytest.mark.parametrize("trained_layers", [None, 1, 3, 99])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_fast_path_has_the_plain_models_logits_and_gradients(tmp_path, family, trained_layers):
    model, _ = load_model(str(save_backbone(tmp_path, family, layers=3)))
    ids, mask = pad([torch.arange(4, 13), torch.arange(20, 24)], padding=1)
    labels = torch.tensor([0, 1])
    upper = TrainableLayers(model, trained_layers)
    use_byte_dropout(upper.model, ids.device)
    inputs = FrozenLayers(model, trained_layers)(ids, mask).detach() if trained_layers else ids

    fast = upper.eval()(inputs, mask, labels)
    plain = model(input_ids=ids, attention_mask=mask, labels=labels)

    torch.testing.assert_close(fast["logits"], plain.logits)
    weights = [weight for weight in upper.parameters() if weight.requires_grad]
    torch.testing.assert_close(
        torch.autograd.grad(fast["loss"], weights), torch.autograd.grad(plain.loss, weights)
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_no_trained_weight_is_in_the_frozen_layers(tmp_path, family):
    model, _ = load_model(str(save_backbone(tmp_path, family)))
    trained = {weight for weight in TrainableLayers(model, 1).parameters() if weight.requires_grad}
    assert trained
    assert not trained & {*FrozenLayers(model, 1).parameters()}


def test_byte_dropout_drops_at_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = byte_dropout(torch.ones(100_001, 8), 0.1)
    for column in dropped.T:  # each of a draw's eight bytes, the sign's included
        assert (column == 0).float().mean() == pytest.approx(0.1, abs=0.006)
    assert dropped.mean() == pytest.approx(1, abs=0.002)


def test_linear_layers_stay_as_they_are_where_torch_lacks_the_packing_operators(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    pack(network := torch.nn.Sequential(torch.nn.Linear(2, 2)))
    assert type(network[0]) is torch.nn.Linear
