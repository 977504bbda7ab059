"""What a worker does with a shard's posts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from exist_ensemble.data.posts import Post, content_hash
from exist_ensemble.data.storage import checksum
from exist_ensemble.engines.output import SHARED_ADVICE, OutputFolder
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.files import Options, answered
from exist_ensemble.inference.model import READY
from exist_ensemble.inference.predictor import Predictor, Resources, Tally
from exist_ensemble.inference.screening import Screening
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.reading import InputFile
from exist_ensemble.run.manifest import MANIFEST_FILE, Manifest, read_manifest
from exist_ensemble.submission.table import Columns, write_table


@dataclass(frozen=True)
class Shard:
    name: str
    posts: Sequence[Post]


@dataclass(frozen=True)
class Written:
    """What the driver needs for its messages."""

    name: str
    screening: Screening
    tally: Tally


@dataclass
class Worker:
    run: Path | None
    """None for the ready model, which is wherever the node has the package."""
    run_digest: str
    options: Options
    columns: Columns
    out: OutputFolder
    threads: int

    def __call__(self, shard: Shard) -> Written:
        predictor, options = self._predictor, self.options
        screening, tally = Screening(predictor.manifest, options.reading.keep_going), Tally()
        if not self.out.has(shard.name):  # as it may, if a worker died before it could say so
            posts, rows = screening.screened(shard.posts), len(shard.posts)
            pairs = answered(predictor, posts, options.threshold, options.need, rows, tally=tally)
            with self.out.adding(shard.name) as path:
                write_table(path, self.columns, pairs, path.parent)
        return Written(shard.name, screening, tally)

    @cached_property
    def _predictor(self) -> Predictor:
        run = self.run or READY
        if not (run / MANIFEST_FILE).exists():
            raise ExistError(f"A worker does not find {run}. {SHARED_ADVICE}")
        if run_digest(run, manifest := read_manifest(run)) != self.run_digest:
            raise ExistError(
                f"A worker finds another model in {run}, or has another release of exist-ensemble. "
                "Give every node the same ones, and repeat the command."
            )
        resources = Resources(ProcessGroup(), self.threads)
        return Predictor(run, manifest, resources, self.options.first_pass)


def run_digest(run: Path, manifest: Manifest) -> str:
    """By content and not by the files' times, so that it is the same on every node."""
    folders = [run / member.path for member in manifest.members_of(manifest.in_state("trained"))]
    files = [file for folder in folders for file in sorted(folder.rglob("*")) if file.is_file()]
    sums = [checksum(InputFile(file)) for file in files if not file.name.startswith(".")]
    return content_hash(version("exist-ensemble"), manifest.model_dump_json(), sums)
