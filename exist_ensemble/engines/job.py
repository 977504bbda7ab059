"""`predict --engine ray`: plan the shards, have the missing ones written, and report."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from exist_ensemble.data.posts import SAMPLE_NOTICE, content_hash, sample_test
from exist_ensemble.data.storage import input_files
from exist_ensemble.engines import cluster
from exist_ensemble.engines.output import OutputFolder, shard_name
from exist_ensemble.engines.plan import PlannedFile, Reader, plan
from exist_ensemble.engines.worker import Shard, Worker, Written, run_digest
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.files import KEEP_GOING_ADVICE, Options, advising_to_keep_going
from exist_ensemble.inference.model import READY, usable_manifest
from exist_ensemble.inference.predictor import CHUNK_ROWS, Predictor, Resources, Tally
from exist_ensemble.inference.screening import Screening
from exist_ensemble.models import kind_of
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.progress import log, progress_bar
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.submission.table import Columns


def predict_shards(source: str | None, run: Path, out: str, options: Options) -> Path:
    """`source` and `out` are paths or URIs. Returns the folder's path."""
    manifest, folder = usable_manifest(run), OutputFolder(out)
    keep_going = options.reading.keep_going
    predictor = Predictor(run, manifest, Resources(ProcessGroup()), options.first_pass)
    [*predictor.predict((), options.threshold)]  # refuses wrong options, and loads nothing
    if source is None:
        log.warning(SAMPLE_NOTICE)
        source = str(sample_test(manifest.in_state("trained")))
    name, files = input_files(source)
    if not (files := [file for file in files if not folder.holds(file)]):
        raise ExistError(
            f"--out {folder.path} holds the input, which would be lost. Choose another."
        )
    folder.check()
    reader = Reader(
        manifest.usual_reading(options.reading), manifest.languages, options.keep_columns
    )
    with advising_to_keep_going(), folder.opened(), cluster.connected():
        planned, kept = plan(name, files, reader, manifest.in_state("trained"), cluster.mapped)
        digest = run_digest(run, manifest)
        shards = _shards(planned, content_hash(digest, repr(options), repr(kept)), keep_going)
        rows = {shard: count for own in shards for shard, count in own.items()}
        finished = folder.begin(rows)
        if reused := sum(rows[name] for name in finished):
            log.info(f"Kept the answers that an earlier command gave for {reused:,} rows.")
        unfinished = [
            (file, [None if name in finished else name for name in own])
            for file, own in zip(planned, shards, strict=True)
            if not own.keys() <= finished
        ]
        written: dict[str, Written] = {}
        if unfinished:
            pool = cluster.pool(len(rows) - len(finished), partial(_uses_gpu, run, manifest))
            columns = Columns(manifest.trained, not options.labels_only, keep_going, kept)
            where = None if run == READY else run.resolve()
            worker = Worker(where, digest, options, columns, folder, pool.threads)
            with progress_bar() as bar:
                progress = bar.add_task("predicting", total=sum(rows.values()) - reused)
                for each in cluster.piped(unfinished, partial(_read, reader), worker, pool):
                    each.screening.manifest = manifest  # or every shard's copy would be held
                    written[each.name] = each
                    bar.advance(progress, rows[each.name])
        folder.finish(rows)
    screening, tally = Screening(manifest), Tally()
    for _, each in sorted(written.items()):
        screening.add(each.screening)
        tally.add(each.tally)
    predictor.report(tally)
    screening.report(KEEP_GOING_ADVICE)
    return folder.path


def _shards(planned: Sequence[PlannedFile], context: str, keep_going: bool) -> list[dict[str, int]]:
    """For each file, its shards' names and their numbers of rows."""
    shards, index = [], 0
    for each in planned:
        # The reason why a row has no answer names its file, and perhaps an earlier one.
        uses = [(record.origin, record.cells["id"]) for record in each.first_uses]
        origins = [str(each.file.path), uses] if keep_going else []
        digest = content_hash(context, each.checksum, each.rows_before, origins)
        own = {}
        for start in range(0, each.rows, CHUNK_ROWS):
            own[shard_name(index, content_hash(digest, start))] = min(CHUNK_ROWS, each.rows - start)
            index += 1
        shards.append(own)
    return shards


def _read(reader: Reader, asked: tuple[PlannedFile, Sequence[str | None]]) -> Iterator[Shard]:
    """A shard without a name is finished."""
    posts = reader.posts(asked[0])
    for name in asked[1]:
        chunk = [*islice(posts, CHUNK_ROWS)]
        if name:
            yield Shard(name, chunk)
    for _ in posts:  # to the end, where a change in the file is noticed
        pass


def _uses_gpu(run: Path, manifest: Manifest) -> bool:
    return any(
        kind_of(member.spec, group.recipe).uses_gpu(run / member.path)
        for group in manifest.groups.values()
        for member in manifest.members_of({*group.recipe.tasks} & {*manifest.in_state("trained")})
    )
