import pytest
import torch

from exist_ensemble.models.transformer.trainer import Settings, training_arguments
from exist_ensemble.recipe import Training


@pytest.mark.parametrize(
    ("instructions", "allowed", "used"),
    [
        ("avx512_bf16", True, True),
        ("amx_tile", True, True),
        ("", True, False),
        ("amx_tile", False, False),
    ],
)
def test_bf16_is_used_only_where_it_is_native(monkeypatch, tmp_path, instructions, allowed, used):
    for name in ("avx512_bf16", "amx_tile"):
        monkeypatch.setattr(torch.cpu, f"_is_{name}_supported", lambda n=name: n == instructions)
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "fp16")
    settings = Settings("", Training(bf16=allowed), 1, allows_fp16=True)
    with training_arguments(settings, tmp_path, torch.device("cpu")) as arguments:
        assert arguments.mixed_precision == ("bf16" if used else "no")
        assert arguments.optim == "adamw_torch_fused"
