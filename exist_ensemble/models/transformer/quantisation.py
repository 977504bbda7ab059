"""A member to ONNX graphs with int8 weights."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import nn

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import needing_extra
from exist_ensemble.models.onnx import FROZEN_GRAPH, GRAPH
from exist_ensemble.models.transformer.layers import FrozenLayers, TrainableLayers, replace_modules
from exist_ensemble.models.transformer.runtime import load_member
from exist_ensemble.models.transformer.states import WithStates

with needing_extra("onnx", "Export"):
    import onnxscript  # noqa: F401  torch's exporter runs on it
    from onnxruntime.quantization import QuantType, quantize_dynamic


def save_graphs(member: Member, source: Path, folder: Path, with_frozen: bool) -> None:
    """Write the member's trained layers, or else all of it. They give logits, then states."""
    # Exported SDPA guards against texts with no tokens, which is slow and cannot happen.
    model = load_member(source, member, torch.float32, attn_implementation="eager")
    inputs, mask = torch.zeros(3, 5, dtype=torch.long), torch.ones(3, 5, dtype=torch.long).tril(2)
    if layers := member.spec.options.cut:
        frozen = FrozenLayers(model, layers)
        if with_frozen:
            save_int8(frozen, inputs, mask, folder / FROZEN_GRAPH)
        inputs = frozen(inputs, mask).detach()
    save_int8(WithStates(TrainableLayers(model, layers)), inputs, mask, folder / GRAPH)


def save_int8(network: nn.Module, inputs: torch.Tensor, mask: torch.Tensor, path: Path) -> None:
    """`inputs` and `mask` are an example batch. The graph takes any number of texts and tokens."""
    replace_modules(network, nn.Linear, _TokenScaledLinear)
    sizes = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    with _quietly(), TemporaryDirectory(dir=path.parent) as scratch:
        program = torch.onnx.export(
            network.eval(),
            (inputs, mask),
            input_names=["inputs", "attention_mask"],
            dynamic_shapes=(sizes, sizes),
            dynamo=True,  # the default only since torch 2.9
            verbose=False,
        )
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of the exporting machine
        program.save(exact := Path(scratch, "fp32.onnx"), external_data=True)
        quantize_dynamic(
            exact,
            path,
            op_types_to_quantize=["MatMul", "Gather"],
            per_channel=True,
            weight_type=QuantType.QInt8,
            # Without VNNI, x86 adds the products in 16 bits, which 8-bit weights can overflow.
            reduce_range=True,
        )


class _TokenScaledLinear(nn.Module):
    """The same function, with every token's values brought into [-1, 1] for the product.

    onnxruntime rounds a whole batch to one scale. Encoders give a few tokens values far above the
    rest, and on that scale the other tokens would keep only a few levels.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        scale = inputs.abs().amax(-1, keepdim=True) + 1e-12
        outputs = nn.functional.linear(inputs * scale.reciprocal(), self.weight) * scale
        return outputs if self.bias is None else outputs + self.bias


@contextmanager
def _quietly() -> Iterator[None]:
    """Both libraries advise at length on choices that are made here, not by the user."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
