"""Training steps replayed as CUDA graphs.

On posts this short, a GPU finishes each kernel before Python can launch the next. A graph launches
the whole forward and backward pass at once, but only for one shape of batch.
"""

from collections.abc import Callable, Hashable, Mapping

import torch
from torch import nn

# Batches are padded to a multiple of this many tokens, so that a training needs few graphs.
LENGTH_MULTIPLE = 32

Batch = dict[str, torch.Tensor]


class Recorder:
    """Its graphs share their memory, so none may leave a result there."""

    def __init__(self) -> None:
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def warm_up(self, work: Callable[[], object]) -> None:
        """The libraries cannot set themselves up for a stream while it is being recorded."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            work()
        torch.cuda.synchronize()

    def record(self, work: Callable[[], object]) -> Callable[[], object]:
        graph = torch.cuda.CUDAGraph()
        # Other threads, such as a service's or a logger's, may go on using the device.
        with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
            work()
        return graph.replay


class GraphedSteps:
    """Stands in for `step`, which sets the network's gradients for a batch and returns its loss."""

    def __init__(
        self, network: nn.Module, step: Callable[[Batch], torch.Tensor], device: torch.device
    ) -> None:
        self._network, self._step, self._device = network, step, device
        self._recorder, self._loss = Recorder(), torch.zeros((), device=device)
        self._gradients: dict[nn.Parameter, torch.Tensor] = {}
        self._graphs: dict[Hashable, tuple[Batch, Callable[[], object]]] = {}

    def __call__(self, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        shapes = tuple(tensor.shape for tensor in batch.values())
        if shapes not in self._graphs:
            own = {name: tensor.to(self._device, copy=True) for name, tensor in batch.items()}
            if not self._graphs:
                self._warm_up(own)
            self._graphs[shapes] = own, self._recorder.record(lambda: self._into_buffers(own))
        inputs, replay = self._graphs[shapes]
        for name, tensor in batch.items():
            inputs[name].copy_(tensor, non_blocking=True)
        replay()
        for weight, gradient in self._gradients.items():
            weight.grad = gradient
        return self._loss.clone()

    def _warm_up(self, batch: Batch) -> None:
        # A resumed training warms up at another step, and must draw the same dropout masks.
        with torch.random.fork_rng([self._device]):
            self._recorder.warm_up(lambda: self._step(batch))
        used = [weight for weight in self._network.parameters() if weight.grad is not None]
        self._network.zero_grad()
        self._gradients = {weight: torch.empty_like(weight) for weight in used}

    def _into_buffers(self, batch: Batch) -> None:
        self._loss.copy_(self._step(batch))
        found = [weight.grad for weight in self._gradients if weight.grad is not None]
        torch._foreach_copy_(list(self._gradients.values()), found)
        self._network.zero_grad()
