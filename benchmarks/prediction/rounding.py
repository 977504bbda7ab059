"""How many labels half precision changes.

A CPU without bf16 predicts in fp32, so there bf16 is simulated as the instructions work: every
value is rounded to bf16, and only the sums inside a matrix product are kept in fp32.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

from exist_ensemble.data.labels import read_labels
from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import Predictor, Resources
from exist_ensemble.models.transformer import runtime
from exist_ensemble.models.transformer.devices import precision
from exist_ensemble.scoring.pairing import task_tables
from exist_ensemble.tasks import ENSEMBLE, TASKS


def agreement(run: Path, posts: Sequence[Post], submission: Path, most: int) -> dict[str, object]:
    """The share of up to `most` submitted labels that the run also gives in the other precision."""
    submitted = {
        name: dict(zip(table.ids(), read_labels(table, TASKS[name]), strict=True))
        for name, table in task_tables(submission).items()
    }
    posts = [post for post in posts if post.id in submitted["task1"]]
    posts = posts[:: -(-len(posts) // most)]
    manifest = usable_manifest(run)
    own = precision(manifest.groups[ENSEMBLE].recipe, predicting=True)
    other = torch.bfloat16 if (simulated := own == torch.float32) else torch.float32
    with patch.object(runtime, "precision", return_value=other), ExitStack() as stack:
        if simulated:
            stack.enter_context(patch.object(runtime, "pack"))
            stack.enter_context(_WideProducts())
        answers = list(Predictor(run, manifest, Resources()).predict(posts, need=Need.LABELS))
    shares: dict[str, object] = {"posts": len(posts), "simulated": simulated}
    for name, labels in submitted.items():
        pairs = zip(posts, answers, strict=True)
        shares[name] = round(mean(labels[p.id] == a.labels[name] for p, a in pairs), 4)
    return shares


class _WideProducts(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func in (torch.nn.functional.linear, torch.matmul):
            return func(*(None if each is None else each.float() for each in args)).bfloat16()
        return func(*args, **(kwargs or {}))
