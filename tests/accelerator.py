"""A stand-in for a GPU's driver and memory. torch, accelerate and transformers run unchanged.

Tensors stay on the CPU, and each storage remembers the device that it was asked to be on. As on
a real one, mixing devices, reading a device's tensor as an array and filling its memory all fail.
"""

import weakref
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from accelerate.state import AcceleratorState
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from transformers.utils import import_utils

from exist_ensemble.processes import join_launch, this_process

CPU = torch.device("cpu")
_COPIES = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_parse_to", "__deepcopy__"}
_TAKES_CPU_INDICES = {"__getitem__", "__setitem__", "index_put_", "lstm"}


class Cards(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.kind, self.current, self.memory = kind, 0, float("inf")
        self.selected = set()
        """The cards that were ever made current, each of which costs a context's memory."""
        self.used = self.peak = 0
        """Bytes that were copied to a card and are still there. Activations are not counted."""
        self.products = Counter()
        """Linear layers run, by device, dtype and the precision allowed for fp32."""

    def select(self, index):
        self.current = index
        self.selected.add(index)

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__" and (asked := func.__self__.__name__) in (
            "device",
            "is_cpu",
            "is_cuda",
        ):
            device = _device_of(args[0])
            return device if asked == "device" else asked == f"is_{device.type}"
        if name in ("to", "cpu"):
            return self._move(func, args, kwargs)
        if name == "pin_memory":
            return args[0]
        if name in _COPIES:
            return func(*args, **kwargs)
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        device = next((each for each in map(_device_of, tensors) if each != CPU), CPU)
        if kwargs.get("device") is not None:
            device = self._indexed(kwargs["device"])
            kwargs["device"] = CPU if device.type == self.kind else device
        elif device.type == self.kind:
            if name in ("numpy", "__array__"):
                raise TypeError(f"can't convert {device} device type tensor to numpy")
            for tensor in tensors[:1] if name in _TAKES_CPU_INDICES else tensors:
                if tensor.ndim and _device_of(tensor) != device:
                    raise RuntimeError(f"{name} found tensors on {device} and another device")
        if device.type == self.kind and torch.is_autocast_enabled(self.kind):
            with torch.autocast("cpu", torch.get_autocast_dtype(self.kind), cache_enabled=False):
                result = func(*args, **kwargs)
        else:
            result = func(*args, **kwargs)
        if name == "linear":
            self.products[str(device), result.dtype, _fp32_precision()] += 1
        if device.type == self.kind:
            for each in (each for each in tree_leaves(result) if isinstance(each, torch.Tensor)):
                self._place(each, device)
        return result

    def _move(self, func, args, kwargs):
        tensor, copy = args[0], kwargs.pop("copy", False)
        source, target, dtype = _device_of(tensor), CPU, None
        if func.__name__ == "to":
            target, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            if args[1:] and isinstance(args[1], torch.Tensor):
                target = _device_of(args[1])
        target = source if target is None else self._indexed(target)
        real = CPU if target.type == self.kind else target
        moved = tensor.to(real, dtype, copy=copy or target != source)
        if target.type == self.kind:
            if target != source:
                self._allocate(moved.untyped_storage())
            self._place(moved, target)
        return moved

    def _allocate(self, storage):
        if self.used + (size := storage.nbytes()) > self.memory:
            raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {size} bytes.")
        self.used += size
        self.peak = max(self.peak, self.used)
        weakref.finalize(storage, lambda: setattr(self, "used", self.used - size))

    def _place(self, tensor, device):
        if device.type == "mps" and tensor.dtype == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        tensor.untyped_storage().placed_on = device

    def _indexed(self, device):
        device = (
            torch.device(self.kind, device) if isinstance(device, int) else torch.device(device)
        )
        is_bare = device.type == self.kind and device.index is None
        return torch.device(self.kind, self.current) if is_bare else device


def _fp32_precision():
    matmul = torch.backends.cuda.matmul
    return getattr(matmul, "fp32_precision", None) or "tf32" * matmul.allow_tf32


def _device_of(tensor):
    if tensor.is_sparse:
        return tensor.device
    return getattr(tensor.untyped_storage(), "placed_on", tensor.device)


@contextmanager
def fake_cards(kind="cuda", count=1, major=8):
    """`major` is the compute capability: bf16 and TF32 came with 8."""
    cards, properties = Cards(kind), SimpleNamespace(major=major, minor=0, total_memory=16e9)
    stream = SimpleNamespace(is_capturing=lambda: False)
    driver = {
        "torch._C._accelerator_getAccelerator": lambda: torch.device(kind),
        "torch.accelerator.current_stream": lambda: stream,
        "torch.cuda.is_available": lambda: kind == "cuda",
        "torch.backends.mps.is_available": lambda: kind == "mps",
        "torch.backends.mps.is_built": lambda: kind == "mps",
    }
    if kind == "mps":
        driver |= {
            "torch._C._has_mps": True,
            "torch._C._mps_emptyCache": lambda: None,
            "torch._C._mps_is_in_bad_fork": lambda: False,
            "torch.mps._default_mps_generator": torch.Generator(),
        }
    else:
        driver |= {
            "torch.version.cuda": "13.0",
            "torch.cuda._initialized": True,
            "torch.cuda.device_count": lambda: count,
            "torch.cuda.random.device_count": lambda: count,
            "torch.cuda.default_generators": tuple(torch.Generator() for _ in range(count)),
            "torch.cuda._get_device_properties": lambda index: properties,
            "torch._C._cuda_getDevice": lambda: cards.current,
            "torch._C._cuda_setDevice": cards.select,
            "torch._C._cuda_emptyCache": lambda: None,
            "torch._C._cuda_isCurrentStreamCapturing": lambda: False,
            "torch.cuda.graphs._cuda_isCurrentStreamCapturing": lambda: False,
        }
    _forget_devices()
    try:
        with pytest.MonkeyPatch.context() as patch, cards:
            for name, value in driver.items():
                patch.setattr(name, value, raising=False)
            yield cards
    finally:
        _forget_devices()


def _forget_devices():
    AcceleratorState._reset_state(reset_partial_state=True)
    checks = vars(import_utils)
    cached = [check for name, check in checks.items() if name.startswith("is_torch_")]
    for function in (*cached, join_launch, this_process, torch.get_device_module):
        getattr(function, "cache_clear", lambda: None)()
