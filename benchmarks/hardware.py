"""The machine that a timing comes from."""

import torch

from exist_ensemble.models.transformer.devices import has_native_bf16
from exist_ensemble.processes import join_launch


def hardware() -> dict[str, object]:
    device = join_launch()[1]
    on_cuda = device.type == "cuda"
    return {
        "device": torch.cuda.get_device_name()
        if on_cuda
        else torch.cpu.get_capabilities()["cpu_name"],
        "device_type": device.type,
        "threads": torch.get_num_threads(),
        "native_bf16": has_native_bf16(device),
        "torch": torch.__version__,
    }
