"""What a worker does with a shard's posts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from exist_ensemble.answers.schema import Columns
from exist_ensemble.answers.writing import write_table
from exist_ensemble.data.posts import Post
from exist_ensemble.engines.output import SHARED_ADVICE, OutputFolder
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.model import READY
from exist_ensemble.inference.predictor import AnswerOptions, Predictor, Resources
from exist_ensemble.inference.summary import Summary
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.run.identity import run_digest
from exist_ensemble.run.manifest import MANIFEST_FILE, read_manifest


@dataclass(frozen=True)
class Shard:
    name: str
    posts: Sequence[Post]


@dataclass
class Worker:
    run: Path | None
    """None for the ready model, which is wherever the node has the package."""
    run_digest: str
    first_pass: bool
    asked: AnswerOptions
    columns: Columns
    out: OutputFolder
    threads: int

    def __call__(self, shard: Shard) -> tuple[str, Summary]:
        predictions = self._predictor.answer(shard.posts, self.asked)
        answered = [*zip(shard.posts, predictions, strict=True)]
        with self.out.adding(shard.name) as path:
            write_table(path, self.columns, answered)
        summary = Summary()
        for post, prediction in answered:
            summary.add(post, prediction)
        return shard.name, summary

    @cached_property
    def _predictor(self) -> Predictor:
        run = self.run or READY
        if not (run / MANIFEST_FILE).exists():
            raise ExistError(f"A worker does not find {run}.", SHARED_ADVICE)
        if run_digest(run, manifest := read_manifest(run)) != self.run_digest:
            raise ExistError(
                f"A worker finds another model in {run}, or has another release of exist-ensemble.",
                "Give every node the same ones, and repeat the command.",
            )
        return Predictor(run, manifest, Resources(ProcessGroup(), self.threads), self.first_pass)
