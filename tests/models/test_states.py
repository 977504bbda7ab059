import pytest
import torch

from exist_ensemble.models.transformer.layers import FAMILIES, TrainableLayers
from exist_ensemble.models.transformer.states import WithStates
from exist_ensemble.models.transformer.storage import load_model
from exist_ensemble.models.transformer.tokens import pad
from tests.tiny import save_backbone


@pytest.mark.parametrize("family", FAMILIES)
def test_the_states_are_the_plain_models_whatever_the_padding(tmp_path, family):
    model, _ = load_model(str(save_backbone(tmp_path, family, layers=3)))
    short = torch.arange(20, 24)
    logits, states = WithStates(TrainableLayers(model, None))(*pad([torch.arange(4, 13), short], 1))
    plain = model(input_ids=short[None], output_hidden_states=True)
    torch.testing.assert_close(logits[1:], plain.logits)
    assert states.shape == (2, 4, 32)
    torch.testing.assert_close(states[1, :3], torch.cat(plain.hidden_states[:3]).mean(dim=1))
