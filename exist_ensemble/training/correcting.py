"""`train --from`: a copy of a run, with each member fitted to a person's labels."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions
from exist_ensemble.data.files.table import Source
from exist_ensemble.data.posts import Post, content_hash
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.ensemble.head import Floats
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Indices
from exist_ensemble.errors import ExistError, Option, accessing
from exist_ensemble.files import atomic_write, locked
from exist_ensemble.inference.model import READY, usable_manifest
from exist_ensemble.models import kind_of
from exist_ensemble.models.batches import inference_batches
from exist_ensemble.models.corrected import KIND, add_corrections
from exist_ensemble.models.correction import Features, by_task
from exist_ensemble.models.kind import Runtime
from exist_ensemble.progress import log, progress_bar
from exist_ensemble.run.card import write_card
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.hub import run_folder
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.run.member_files import MemberEntry, opening
from exist_ensemble.run.replacement import Replacement
from exist_ensemble.run.task_group import TaskGroup, learnt_key
from exist_ensemble.tasks import ENSEMBLE
from exist_ensemble.training.change import Change
from exist_ensemble.training.codebook import kept_classes, with_tasks
from exist_ensemble.training.corrections_file import Corrections, read_corrections
from exist_ensemble.training.task_fit import TaskFit


def correct_run(
    labelled: Source,
    base: str | PathLike[str],
    out: Path,
    reading: ReadOptions = AS_FOUND,
    tasks: Sequence[str] = (),
    overwrite: bool = False,
) -> None:
    """A task that would score worse is left as it was. If every task would, nothing is written."""
    manifest = usable_manifest(source := READY if base == "ready" else run_folder(fspath(base)))
    if any(g.recipe.keyed or g.recipe.extra.descriptions for g in manifest.groups.values()):
        raise ExistError(
            f"Only members that read a text alone are adapted, and {source} also reads numbers or "
            "descriptions by id.",
            "Add the corrections to the training file, and train its recipe again.",
        )
    with accessing(out, "write"):
        is_taken = out.exists() and any(out.iterdir())
    if is_taken and not (overwrite and RunFolder(out).manifest().groups):
        raise ExistError(
            f"{out} is not empty.", "Choose a new folder.", Option("replace its run", "overwrite")
        )
    corrections = read_corrections(labelled, manifest, tasks, reading)
    old = {task.name: task for task in manifest.trained}
    trained = [*old, *(added := [t.name for t in corrections.gold if t.name not in old])]
    by_path = {member.path: member for member in manifest.members_of(old)}
    groups, sources, fits = {}, dict[Member, Member](), list[TaskFit]()
    for name, group in manifest.groups.items():
        names = [*group.recipe.tasks, *added * (name == ENSEMBLE)]
        own = [task for task in corrections.gold if task.name in names]
        group, paths = with_tasks(group, [task for task in own if task != old.get(task.name)])
        members = {member: by_path[paths[member]] for member in group.members_of(trained)}
        todo = [TaskFit(t, kept_classes(t, old.get(t.name)), group, corrections) for t in own]
        taught = {m: members[m] for m in group.members_of([task.name for task in own])}
        read = _outputs(source, manifest, group, [*taught.values()], corrections.posts)
        for each, rows, outputs, features in read:
            for member in (member for member in taught if taught[member] == each):
                for fit in (fit for fit in todo if fit.task.name in member.serves):
                    fit.add(member, rows, outputs, features)
        groups[name], sources, fits = group, sources | members, fits + todo
    changes = {fit: fit.settle() for fit in fits}
    if not (kept := {fit: change for fit, change in changes.items() if not change.is_loss}):
        losses = (f"{fit.task.name}, {change}" for fit, change in changes.items())
        raise ExistError(
            f"The new run scores worse than {base}, so it is not written: {'; '.join(losses)}.",
            "Check the labels, or label more posts.",
        )
    with _written(out, is_taken) as draft:
        entries = []
        for member, each in sources.items():
            _copy(source / each.path, folder := draft / member.path)
            fitted = {f.task.name: f.corrections[member] for f in kept if member in f.corrections}
            add_corrections(folder, each, fitted)
            entries.append(MemberEntry.of(draft, member.path, KIND))
        groups = {name: _recorded(group, corrections, kept) for name, group in groups.items()}
        adapted = Manifest(parts=groups, members=tuple(entries))
        write_card(draft, RunFolder(draft).record(adapted, dict.fromkeys(trained, "trained")))
    for fit, change in changes.items():
        log.info(f"{fit.task.name}: {change}. {fit.remark(change)}".rstrip())


def _outputs(
    run: Path,
    manifest: Manifest,
    group: TaskGroup,
    members: Sequence[Member],
    posts: Sequence[Post],
) -> Iterator[tuple[Member, Indices, Mapping[str, Floats], Features]]:
    """Each member that has posts in its languages, their rows, and what it makes of them."""
    by_spec = defaultdict(list)
    for member in dict.fromkeys(members):
        by_spec[member.spec].append(member)
    for spec, own in by_spec.items():
        rows = np.flatnonzero([group.route(post.language) in spec.languages for post in posts])
        texts = [normalise(posts[row].text, spec.normalisation) for row in rows.tolist()]
        # The first member of a spec may hold files for the others.
        sharing = [m for m in manifest.members_of(manifest.in_state("trained")) if m.spec == spec]
        runtime = kind_of(spec, group.recipe).runtime(sharing)
        for member in (m for m in sharing if texts and m in (sharing[0], *own)):
            with opening(folder := run / member.path, manifest.entry(member)):
                runtime.load(member, folder)
            if member in own:
                yield member, rows, *_features(runtime, member, texts)


def _features(
    runtime: Runtime, member: Member, texts: Sequence[str]
) -> tuple[Mapping[str, Floats], Features]:
    inputs, outputs, order = runtime.tokenise(texts)[0], [], []
    with progress_bar() as bar:
        progress = bar.add_task(member.path, total=len(texts))
        for rows in inference_batches(inputs, runtime.batch_tokens):
            batch = runtime.batch([inputs[row] for row in rows])
            outputs.append(runtime.outputs(batch, member, np.arange(len(rows))))
            order += rows
            bar.advance(progress, len(rows))
    back = np.argsort(order)
    logits, states = np.concatenate([own for own, _ in outputs]), [own for _, own in outputs]
    known = [each for each in states if each is not None]
    features = Features.of(np.concatenate(known)[back] if known else None, texts)
    return by_task(member.head, logits[back]), features


@contextmanager
def _written(out: Path, is_replacing: bool) -> Iterator[Path]:
    """An earlier run answers until the new one is whole, and the user's files in it stay."""
    if not is_replacing:
        with atomic_write(out) as draft:
            yield draft
        return
    with locked(out, f"A training is writing to {out}. Wait for it to end."):
        shutil.rmtree((replacement := Replacement(RunFolder(out))).folder.path, ignore_errors=True)
        with atomic_write(replacement.folder.path) as draft:
            yield draft
        replacement.finish()


def _copy(source: Path, folder: Path) -> None:
    """Without the modes, since the source may be part of a read-only installation."""
    for file in filter(Path.is_file, source.rglob("*")):
        (copy := folder / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _recorded(
    group: TaskGroup, corrections: Corrections, changes: Mapping[TaskFit, Change]
) -> TaskGroup:
    own = {
        f.task.name: change for f, change in changes.items() if f.task.name in group.recipe.tasks
    }
    if not own:
        return group
    texts, gold = [post.text for post in corrections.posts], corrections.gold.values()
    return group.model_copy(
        update={
            "corrections": group.corrections + len(texts),
            "learnt": tuple(sorted({*group.learnt, *map(learnt_key, texts)})),
            "data_sha256": content_hash(group.data_sha256, texts, [g.tolist() for g in gold]),
            "validation": {t: {**c.scores(c.after), "rows": len(c.gold)} for t, c in own.items()},
        }
    )
