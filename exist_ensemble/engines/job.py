"""`predict --engine ray`: plan the shards, have the missing ones written, and report."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from exist_ensemble.data.files.announcing import log_layout
from exist_ensemble.data.files.storage import input_files
from exist_ensemble.data.posts import SAMPLE_NOTICE, content_hash, sample_test
from exist_ensemble.engines import cluster
from exist_ensemble.engines.output import OutputFolder, shard_name
from exist_ensemble.engines.plan import PlannedFile, Reader, plan
from exist_ensemble.engines.pool import Pool, pool
from exist_ensemble.engines.worker import Shard, Worker
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.files import Options, advising_to_keep_going
from exist_ensemble.inference.model import READY, usable_manifest
from exist_ensemble.inference.predictor import AnswerOptions, Predictor, Resources
from exist_ensemble.inference.summary import Summary
from exist_ensemble.models import kind_of
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.progress import log, progress_bar
from exist_ensemble.run.identity import run_digest
from exist_ensemble.run.manifest import Manifest

_Named = tuple[PlannedFile, Sequence[str]]
"""With the name of each chunk's shard."""


def predict_shards(source: str | None, run: Path, out: str, options: Options) -> Path:
    """`source` and `out` are paths or URIs. Returns the folder's path."""
    manifest, folder = usable_manifest(run), OutputFolder(out)
    predictor = Predictor(run, manifest, Resources(ProcessGroup()), options.first_pass)
    asked, digest = AnswerOptions(options.threshold, options.need), run_digest(run, manifest)
    predictor.answer((), asked)  # refuses wrong options, and loads nothing
    options.written_tasks(manifest)
    if source is None:
        log.warning(SAMPLE_NOTICE)
        source = str(sample_test(manifest.in_state("trained")))
    name, files = input_files(source, writing=folder.path)
    if not (files := [file for file in files if not folder.holds(file)]):
        raise ExistError(
            f"--out {folder.path} holds the input, which would be lost.", "Choose another."
        )
    folder.check()
    reader = Reader(manifest.usual_reading(options.reading), options.keep_columns)
    with advising_to_keep_going(), folder.opened(), cluster.connected() as may_grow:
        checks = [(f"checking {file.path}", file) for file in files]
        planned = plan(name, reader, [*cluster.mapped(reader.check, checks, folder.attempting)])
        log_layout(planned.outline)
        columns = options.columns(predictor, planned.outline, planned.survey)
        named = _named(planned.files, digest, repr((asked, options.first_pass, columns)))
        rows = {n: c.rows for f, names in named for n, c in zip(names, f.chunks, strict=True)}
        if not options.overwrite:
            folder.check_sources(rows, files)
        finished, summary = folder.begin(rows), Summary()
        if reused := sum(rows[name] for name in finished):
            log.info(f"Kept the answers that an earlier command gave for {reused:,} rows.")
        if missing := {name: size for name, size in rows.items() if name not in finished}:
            workers = pool(len(missing), partial(_uses_gpu, run, manifest), may_grow)
            where = None if run == READY else run.resolve()
            worker = Worker(
                where, digest, options.first_pass, asked, columns, folder, workers.threads
            )
            summary = _answer(named, missing, reader, worker, workers)
        folder.finish(rows)
    summary.log()
    return folder.path


def _named(files: Sequence[PlannedFile], *context: str) -> list[_Named]:
    index, digest = count(), partial(content_hash, context)
    return [
        (each, [shard_name(next(index), each.file, digest(each.digest(c))) for c in each.chunks])
        for each in files
    ]


def _answer(
    named: Sequence[_Named], missing: Mapping[str, int], reader: Reader, worker: Worker, on: Pool
) -> Summary:
    """`missing` has the shards to write, each with its number of rows."""
    asked = [(file, [name * (name in missing) for name in names]) for file, names in named]
    tasks = [(f"reading {each.file.path}", (each, names)) for each, names in asked if any(names)]
    results = cluster.piped(tasks, partial(_read, reader), worker, on, worker.out.attempting)
    summaries, whole = dict[str, Summary](), Summary()
    with progress_bar() as bar:
        progress = bar.add_task("predicting", total=sum(missing.values()))
        for name, summary in results:
            summaries[name] = summary
            bar.advance(progress, missing[name])
    for name in sorted(summaries):
        whole.merge(summaries[name])
    return whole


def _read(reader: Reader, asked: _Named) -> Iterator[cluster.Task]:
    """A shard without a name is finished."""
    for name, posts in zip(asked[1], reader.posts(asked[0]), strict=True):
        if name:
            yield f"answering the posts that start at {posts[0].origin}", Shard(name, posts)


def _uses_gpu(run: Path, manifest: Manifest) -> bool:
    return any(
        kind_of(member.spec, group.recipe).uses_gpu(run / member.path)
        for group in manifest.groups.values()
        for member in manifest.members_of({*group.recipe.tasks} & {*manifest.in_state("trained")})
    )
