"""The machine that a timing comes from."""

import torch

from exist_ensemble.models.transformer.devices import has_native_bf16

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def hardware() -> dict[str, object]:
    on_cuda = DEVICE.type == "cuda"
    return {
        "device": torch.cuda.get_device_name()
        if on_cuda
        else torch.backends.cpu.get_cpu_capability(),
        "device_type": DEVICE.type,
        "threads": torch.get_num_threads(),
        "native_bf16": has_native_bf16(DEVICE),
        "torch": torch.__version__,
    }


def half_precision() -> str:
    """A CPU without native bf16 is fastest in fp32."""
    if has_native_bf16(DEVICE):
        return "bfloat16"
    return "float16" if DEVICE.type == "cuda" else "float32"
