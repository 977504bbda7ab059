import pytest
import torch

from exist_ensemble.models.transformer.trainer import Settings, training_arguments
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.recipe import Training


@pytest.mark.parametrize(
    ("capabilities", "allowed", "used"),
    [
        ({"avx512_bf16": True}, True, True),
        ({"amx_bf16": True}, True, True),
        ({"avx2": True, "avx512_bf16": False}, True, False),
        ({"avx512_bf16": True}, False, False),
    ],
)
def test_bf16_is_used_only_where_it_is_native(monkeypatch, tmp_path, capabilities, allowed, used):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "fp16")
    settings = Settings("", Training(bf16=allowed), 1)
    with training_arguments(settings, tmp_path, ProcessGroup(), torch.device("cpu")) as arguments:
        assert arguments.mixed_precision == ("bf16" if used else "no")
        assert arguments.optim == "adamw_torch_fused"
