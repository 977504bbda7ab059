"""Exported members of one base, run by onnxruntime. Nothing here imports torch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.errors import needing_extra
from exist_ensemble.members.member import FROZEN_GRAPH, GRAPH, Member, opening
from exist_ensemble.members.tokeniser import Ids, Tokeniser

with needing_extra("onnx", "An exported run"):
    import onnxruntime


@dataclass(frozen=True)
class Batch:
    inputs: NDArray[Any]
    """Token ids, or the frozen layers' states."""
    mask: NDArray[np.int64]


class OnnxPanel:
    def __init__(self, run: Path, members: Sequence[Member]) -> None:
        self._run = run
        self.workers = int(os.environ.get("OMP_NUM_THREADS") or 0) or os.cpu_count() or 1
        self._uppers: dict[Member, onnxruntime.InferenceSession] = {}
        with opening(first := run / members[0].path):
            self._tokeniser = Tokeniser.load(first)
            self._lower = (
                _session(first / FROZEN_GRAPH) if FROZEN_GRAPH in members[0].files else None
            )
        self.prepare, self.limit = self._tokeniser.prepare, self._tokeniser.limit

    def load(self, member: Member) -> None:
        with opening(folder := self._run / member.path):
            self._uppers[member] = _session(folder / GRAPH)

    def encode(self, texts: Sequence[Ids]) -> Batch:
        ids, mask = self._tokeniser.padded(texts)
        return Batch(_output(self._lower, ids, mask) if self._lower else ids, mask)

    def logits(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return _output(self._uppers[member], batch.inputs[rows], batch.mask[rows])


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # The operators are too short to share well, so each core takes batches of its own.
    options.intra_op_num_threads = 1
    slower = ["SkipLayerNormFusion"]  # than the two operators that it fuses
    return onnxruntime.InferenceSession(
        path, options, providers=["CPUExecutionProvider"], disabled_optimizers=slower
    )


def _output(
    session: onnxruntime.InferenceSession, inputs: NDArray[Any], mask: NDArray[np.int64]
) -> NDArray[np.float32]:
    output: NDArray[np.float32] = session.run(None, {"inputs": inputs, "attention_mask": mask})[0]
    return output
