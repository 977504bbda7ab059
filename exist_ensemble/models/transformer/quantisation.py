"""A member to ONNX graphs with int8 weights."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import nn

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import needing_extra
from exist_ensemble.models.onnx import FIXED_SCALES, FROZEN_GRAPH, GRAPH
from exist_ensemble.models.transformer.layers import FrozenLayers, TrainableLayers, replace_modules
from exist_ensemble.models.transformer.runtime import load_member
from exist_ensemble.models.transformer.states import WithStates

with needing_extra("onnx", "Export"):
    import onnx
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
    fix_scales(path)


def fix_scales(path: Path) -> None:
    """Round each linear layer's input to a fixed scale, where onnxruntime would use its batch's.

    `_TokenScaledLinear` has put those inputs in [-1, 1]. A GELU's are at least -0.17, if they are
    never scaled up. A graph that would still round anything by its batch is left as it is.
    """
    model = onnx.load(path)
    makers: dict[str, onnx.NodeProto] = {name: n for n in model.graph.node for name in n.output}
    sizes = {node.input[0]: node for node in model.graph.node if node.op_type == "Abs"}

    def maker(node: onnx.NodeProto, place: int) -> onnx.NodeProto:
        return makers.get(node.input[place] if node.input[place:] else "", onnx.NodeProto())

    def constant(name: str, value: np.generic) -> str:
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value), name))
        return name

    for node in (node for node in model.graph.node if node.op_type == "DynamicQuantizeLinear"):
        (_, scale, zero), scaling = node.output, maker(node, 0)
        if maker(scaling, 1).op_type != "Reciprocal":
            return
        levels, below = 127, 128
        if maker(scaling, 0).op_type == "Gelu":
            levels, below, size = 217, 38, sizes[scaling.input[0]]
            size.op_type = "Clip"
            size.input.append(constant(f"{scale}_least", np.float32(1)))
        node.op_type = "QuantizeLinear"
        node.input.extend(
            [constant(scale, np.float32(1 / levels)), constant(zero, np.uint8(below))]
        )
        del node.output[1:]
    model.metadata_props.add(key=FIXED_SCALES, value="true")
    onnx.save(model, path)


class _TokenScaledLinear(nn.Module):
    """The same function, with every token's values brought into [-1, 1] for the product.

    Encoders give a few tokens values far above the rest, and on one scale for all of them the
    other tokens would keep only a few levels.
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
