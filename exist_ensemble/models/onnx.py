"""Exported members, run by onnxruntime. Nothing here imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError
from exist_ensemble.models.fitted import Fit, TrainingData
from exist_ensemble.models.kind import Kind, Outputs, Runtime
from exist_ensemble.models.tokeniser import Ids, Tokeniser
from exist_ensemble.models.windows import windowed

# A member's trained layers, and the frozen ones that its spec's first member holds.
GRAPH, FROZEN_GRAPH = "model.onnx", "frozen.onnx"

Batch = tuple[NDArray[Any], NDArray[np.int64]]
"""Token ids or the frozen layers' states, and their attention mask."""


class Onnx(Kind):
    def prepare(self, data: TrainingData) -> Fit:
        raise ExistError("An exported member cannot be trained. Train the run that it came from.")

    def runtime(self, members: Sequence[Member]) -> Runtime:
        return windowed(_Runtime(), self.recipe.windows)


class _Runtime(Runtime):
    batch_tokens = 512
    is_threaded = True  # the operators are too short to share well among cores

    def __init__(self) -> None:
        self._graphs: dict[Member, onnxruntime.InferenceSession] = {}

    def load(self, member: Member, folder: Path) -> None:
        if not self._graphs:
            self._tokeniser = Tokeniser.load(folder)
            self._frozen = _session(folder / FROZEN_GRAPH) if member.spec.trained_layers else None
            self.limit = self._tokeniser.limit
        self._graphs[member] = _session(folder / GRAPH)

    def tokenise(self, texts: Sequence[str]) -> tuple[list[Ids], int]:
        return self._tokeniser.tokenise(texts)

    def batch(self, inputs: Sequence[Ids]) -> Batch:
        ids, mask = self._tokeniser.padded(inputs)
        return _outputs(self._frozen, ids, mask, count=1)[0] if self._frozen else ids, mask

    def logits(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return _outputs(self._graphs[member], batch[0][rows], batch[1][rows], count=1)[0]

    def outputs(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> Outputs:
        logits, *states = _outputs(self._graphs[member], batch[0][rows], batch[1][rows], count=2)
        return logits, states[0] if states else None  # an older export has none


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    slower = ["SkipLayerNormFusion"]  # than the two operators that it fuses
    return onnxruntime.InferenceSession(
        path, options, providers=["CPUExecutionProvider"], disabled_optimizers=slower
    )


def _outputs(
    session: onnxruntime.InferenceSession, inputs: NDArray[Any], mask: NDArray[np.int64], count: int
) -> list[NDArray[np.float32]]:
    names = [output.name for output in session.get_outputs()[:count]]
    return list(session.run(names, {"inputs": inputs, "attention_mask": mask}))
