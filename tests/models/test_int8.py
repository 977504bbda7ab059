import torch
from torch import nn

from exist_ensemble import load, train
from exist_ensemble.models.transformer.int8 import Int8Linear
from tests.conftest import ONE_MEMBER, contents
from tests.tiny import keyword_rows

KEY = "int8_frozen_layers"


@torch.no_grad()
def test_a_token_with_large_values_costs_the_others_nothing():
    torch.manual_seed(0)
    linear, inputs = nn.Linear(64, 48), torch.randn(3, 5, 64)
    inputs[0, 0] *= 1000
    inputs[1, 1] = 0
    exact, rounded = linear(inputs), Int8Linear(linear)(inputs)
    assert ((rounded - exact).norm(dim=-1) / exact.norm(dim=-1)).max() < 0.02


def test_a_member_learns_on_int8_frozen_layers(english_file, recipe, tmp_path):
    settings = ONE_MEMBER | {"training.bf16": False}
    exact, rounded = (
        train(english_file, recipe=recipe, run=tmp_path / str(on), overrides=settings | {KEY: on})
        for on in (False, True)
    )
    assert contents(exact) != contents(rounded)
    rows = keyword_rows(100, ["en"], seed=1)
    answers = load(rounded).predict([row[4] for row in rows], languages="en")
    assert sum(a.labels["task1"] == r[5] for a, r in zip(answers, rows, strict=True)) > 90
