"""Exported members, run by onnxruntime. Nothing here imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError
from exist_ensemble.models.batches import inference_batches
from exist_ensemble.models.fitted import Fit, TrainingData
from exist_ensemble.models.kind import Kind, Outputs, Runtime
from exist_ensemble.models.tokeniser import Ids, Tokeniser
from exist_ensemble.models.windows import windowed

# A member's trained layers, and the frozen ones that its spec's first member holds.
GRAPH, FROZEN_GRAPH = "model.onnx", "frozen.onnx"
FIXED_SCALES = "fixed_scales"
"""In the metadata of a graph that rounds a token in the same way whatever stands beside it."""
_TOKENS = 512

Batch = list[NDArray[Any]]
"""Each text's token ids or frozen states, as 1 x tokens (x width)."""


class Onnx(Kind):
    def prepare(self, data: TrainingData) -> Fit:
        raise ExistError("An exported member cannot be trained. Train the run that it came from.")

    def runtime(self, members: Sequence[Member]) -> Runtime:
        return windowed(_Runtime(), self.recipe.windows)


class _Runtime(Runtime):
    batch_tokens = _TOKENS
    is_threaded = True  # the operators are too short to share well among cores

    def __init__(self) -> None:
        self._graphs: dict[Member, _Graph] = {}

    def load(self, member: Member, folder: Path) -> None:
        if not self._graphs:
            self._tokeniser = Tokeniser.load(folder)
            self._frozen = _Graph(folder / FROZEN_GRAPH) if member.spec.options.cut else None
            self.limit = self._tokeniser.limit
        self._graphs[member] = _Graph(folder / GRAPH)

    def tokenise(self, texts: Sequence[str]) -> tuple[list[Ids], list[int]]:
        return self._tokeniser.tokenise(texts)

    def batch(self, inputs: Sequence[Ids]) -> Batch:
        texts = [np.array([ids], np.int64) for ids in inputs]
        return [own[0] for own in self._frozen(texts, count=1)] if self._frozen else texts

    def logits(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        found = self._graphs[member]([batch[row] for row in rows], count=1)
        return np.concatenate([own[0] for own in found])

    def outputs(self, batch: Batch, member: Member, rows: NDArray[np.intp]) -> Outputs:
        found = self._graphs[member]([batch[row] for row in rows], count=2)
        logits, *states = map(np.concatenate, zip(*found, strict=True))
        return logits, states[0] if states else None  # an older export has none


class _Graph:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        slower = ["SkipLayerNormFusion"]  # than the two operators that it fuses
        self._session = onnxruntime.InferenceSession(
            path, options, providers=["CPUExecutionProvider"], disabled_optimizers=slower
        )
        self._names = [output.name for output in self._session.get_outputs()]
        self._is_batched = FIXED_SCALES in self._session.get_modelmeta().custom_metadata_map

    def __call__(self, texts: Batch, count: int) -> list[list[NDArray[np.float32]]]:
        """Each text's first `count` outputs, which do not depend on the other texts.

        So only texts of one length share a call: padding would change the last bit of a sum, which
        rounding then magnifies. Without fixed scales, each text has a call of its own.
        """
        found: dict[int, list[NDArray[np.float32]]] = {}
        for rows in inference_batches([t[0] for t in texts], _TOKENS * self._is_batched, step=1):
            inputs = np.concatenate([texts[row] for row in rows])
            given = {"inputs": inputs, "attention_mask": np.ones(inputs.shape[:2], np.int64)}
            outputs = self._session.run(self._names[:count], given)
            found |= {row: [each[n : n + 1] for each in outputs] for n, row in enumerate(rows)}
        return [found[row] for row in range(len(texts))]
