"""One direction of an LSTM over packed sequences, with a backward pass that is quick on a CPU.

PyTorch's CPU kernels either compute the padding too, or find the weights' gradient a step at a
time. Here a step does only the product that needs the step before, and the rest is done at once.
"""

from typing import Any

import torch
from torch import nn
from torch.nn.functional import linear
from torch.nn.utils.rnn import PackedSequence

_through_sigmoid: Any = getattr(torch.ops.aten, "sigmoid_backward", None)  # neither is public
_through_tanh: Any = getattr(torch.ops.aten, "tanh_backward", None)


def lstm_states(lstm: nn.LSTM, inputs: torch.Tensor, batch_sizes: torch.Tensor) -> torch.Tensor:
    """The states of a one-layer `lstm`. They and the inputs are in a `PackedSequence`'s order."""
    states: torch.Tensor
    if not (inputs.is_cpu and _through_sigmoid and _through_tanh):
        with torch.autocast(inputs.device.type, enabled=False):  # or cuDNN's would get fp16
            states = lstm(PackedSequence(inputs.float(), batch_sizes))[0].data
    else:
        input_weight, weight, input_bias, bias = lstm.parameters()
        gates = linear(inputs, input_weight, input_bias + bias)
        states = _Recurrence.apply(gates, weight.to(gates.dtype), batch_sizes)  # type: ignore[no-untyped-call]
    return states


class _Recurrence(torch.autograd.Function):
    """`gates` holds the inputs' share of the four gates, and is overwritten with their values."""

    @staticmethod
    def forward(
        context: Any, gates: torch.Tensor, weight: torch.Tensor, batch_sizes: torch.Tensor
    ) -> torch.Tensor:
        sizes, size, transposed = batch_sizes.tolist(), weight.shape[1], weight.T.contiguous()
        cells, squashed, states = (gates.new_empty(len(gates), size) for _ in range(3))
        last_cell = last_state = gates.new_zeros(sizes[0], size)
        steps = (each.split(sizes) for each in (gates, cells, squashed, states))
        for gate, cell, tanh, state in zip(*steps, strict=True):
            gate.addmm_(last_state[: len(gate)], transposed)
            write, forget, new, show = gate.chunk(4, dim=1)
            torch.mul(write.sigmoid_(), new.tanh_(), out=cell)
            cell.addcmul_(forget.sigmoid_(), last_cell[: len(gate)])
            torch.mul(show.sigmoid_(), torch.tanh(cell, out=tanh), out=state)
            last_cell, last_state = cell, state
        context.save_for_backward(gates, cells, squashed, states, weight, batch_sizes)
        return states

    @staticmethod
    def backward(context: Any, *outer: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        gates, cells, squashed, states, weight, batch_sizes = context.saved_tensors
        sizes = batch_sizes.tolist()
        first = sizes[0]
        # For each row after the first step, the same sequence's row of the step before.
        earlier = torch.arange(first, len(gates)) - batch_sizes[:-1].repeat_interleave(
            batch_sizes[1:]
        )
        old_cells = torch.cat([torch.zeros_like(cells[:first]), cells.index_select(0, earlier)])
        write, forget, new, show = gates.chunk(4, dim=1)
        # These begin as local derivatives, and the loop multiplies in what flows back to each.
        d_gates = torch.stack(
            [
                _through_sigmoid(new, write),
                _through_sigmoid(old_cells, forget),
                _through_tanh(write, new),
                _through_sigmoid(squashed, show),
            ],
            dim=1,
        )
        d_cells, d_states = _through_tanh(show, squashed), outer[0].clone()
        d_gate, d_cell, d_state, kept = (
            each.split(sizes) for each in (d_gates, d_cells, d_states, forget)
        )
        for step in reversed(range(len(sizes))):
            going_on = sizes[step + 1] if step + 1 < len(sizes) else 0
            if going_on:
                d_state[step][:going_on].addmm_(d_gate[step + 1].flatten(1), weight)
            d_cell[step].mul_(d_state[step])
            if going_on:
                d_cell[step][:going_on].addcmul_(d_cell[step + 1], kept[step + 1])
            d_gate[step][:, :3].mul_(d_cell[step][:, None])
            d_gate[step][:, 3].mul_(d_state[step])
        d_gates = d_gates.flatten(1)
        return d_gates, d_gates[first:].T @ states.index_select(0, earlier), None
