import pytest
import torch

from exist_ensemble.members.devices import Process
from exist_ensemble.members.trainer import training_arguments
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
    process = Process(torch.device("cpu"))
    with training_arguments(Training(bf16=allowed), 1, tmp_path, process) as arguments:
        assert arguments.mixed_precision == ("bf16" if used else "no")
        assert arguments.optim == "adamw_torch_fused"
