"""`train --from`: a copy of a run, with each member fitted to a person's corrections."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import Post, content_hash
from exist_ensemble.ensemble.head import Floats
from exist_ensemble.ensemble.held_out import HeldOut, voter_means
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Indices
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.files import atomic_write
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.models import kind_of
from exist_ensemble.models.batches import inference_batches
from exist_ensemble.models.corrected import KIND, add_corrections
from exist_ensemble.models.correction import Correction, Features, Prior, corrected, fit_correction
from exist_ensemble.models.kind import Runtime
from exist_ensemble.progress import progress_bar
from exist_ensemble.run.card import write_card
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.run.member_files import MemberEntry, opening
from exist_ensemble.run.task_group import TaskGroup
from exist_ensemble.tasks import Task
from exist_ensemble.training.change import Change, change_of, log_change
from exist_ensemble.training.corrections_file import Corrections, read_corrections


def correct_run(file: Path, source: Path, out: Path, reading: ReadOptions) -> dict[str, Change]:
    """Returns each corrected task's change, on corrections that were held out in turn."""
    manifest = usable_manifest(source)
    for name in (name for group in manifest.groups.values() for name in group.recipe.keyed):
        raise ExistError(
            f"--from adapts members that read text, and {name} in {source} reads numbers by id. "
            "Add the corrections to the training file, and train its recipe again."
        )
    with accessing(out, "write"):
        if out.exists() and any(out.iterdir()):
            raise ExistError(f"{out} is not empty. Train into a new folder, or delete that one.")
    corrections = read_corrections(file, source, manifest, reading)
    changes: dict[str, Change] = {}
    groups, entries = {}, []
    with atomic_write(out) as draft:
        for name, group in manifest.groups.items():
            tasks = [task for task in manifest.trained if task.name in group.recipe.tasks]
            members, outputs = manifest.members_of([task.name for task in tasks]), []
            found = member_features(source, manifest, group, members, corrections.posts)
            for member, rows, features in found:
                fitted: dict[str, Correction] = {}
                if features is not None:
                    fitted, held_out = _fit(member, group, corrections, rows, features)
                    outputs.append((member, rows, features.logits, held_out))
                _copy(source / member.path, folder := draft / member.path)
                add_corrections(folder, member.spec.kind, fitted)
                entries.append(MemberEntry.of(draft, member.path, KIND))
            changes |= (own := _changes(group, tasks, corrections, outputs))
            groups[name] = _recorded(group, corrections, own)
        adapted = Manifest(parts=groups, members=tuple(entries))
        states = dict.fromkeys(manifest.in_state("trained"), "trained")
        write_card(draft, RunFolder(draft).record(adapted, states))
    for task, change in changes.items():
        log_change(task, change, source)
    return changes


def member_features(
    run: Path,
    manifest: Manifest,
    group: TaskGroup,
    members: Sequence[Member],
    posts: Sequence[Post],
) -> Iterator[tuple[Member, Indices, Features | None]]:
    """Each member, the posts in its languages, and what it makes of them if there are any."""
    by_spec = defaultdict(list)
    for member in members:
        by_spec[member.spec].append(member)
    for spec, own in by_spec.items():
        rows = np.flatnonzero([group.route(post.language) in spec.languages for post in posts])
        texts = [normalise(posts[row].text, spec.normalisation) for row in rows.tolist()]
        runtime = kind_of(spec, group.recipe).runtime(own)
        for member in own:
            with opening(folder := run / member.path, manifest.entry(member)):
                runtime.load(member, folder)
            yield member, rows, _features(runtime, member, texts) if texts else None


def _features(runtime: Runtime, member: Member, texts: Sequence[str]) -> Features:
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
    return Features.of(logits[back], np.concatenate(known)[back] if known else None, texts)


def _fit(
    member: Member, group: TaskGroup, corrections: Corrections, rows: Indices, features: Features
) -> tuple[dict[str, Correction], Floats]:
    """Its corrections, and each row's logits from those that were fitted to the other folds."""

    def fitted(own: Indices) -> dict[str, Correction]:
        found = {}
        for task in (task for task in member.head.tasks if task.name in corrections.gold):
            targets = corrections.targets(task)[rows]
            if len(known := own[targets[own].any(axis=1)]) > 1:
                rule, seen = group.rule(task.name), (features[known], targets[known])
                found[task.name] = fit_correction(member.head, task, rule, *seen, Prior())
        return found

    folds, held_out = corrections.folds[rows], features.logits.copy()
    for fold in np.unique(folds):
        inside, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        held_out[inside] = corrected(member.head, fitted(others), features[inside]).logits
    return fitted(np.arange(len(rows))), held_out


def _changes(
    group: TaskGroup,
    tasks: Sequence[Task],
    corrections: Corrections,
    outputs: Sequence[tuple[Member, Indices, Floats, Floats]],
) -> dict[str, Change]:
    """From each member's rows, and its logits for them before and after."""
    languages = np.array([group.route(post.language) for post in corrections.posts])
    rules, answers = {task.name: group.rule(task.name) for task in tasks}, []
    for side in (0, 1):
        given = ((m, rows, m.head.probabilities(both[side])) for m, rows, *both in outputs)
        means = voter_means(tasks, len(languages), given)
        answers.append(HeldOut(languages, {}, means, tasks).answers(rules))
    return {
        task.name: change_of(task, gold, *(each[task.name].winners for each in answers))
        for task in tasks
        if (gold := corrections.gold.get(task.name)) is not None
    }


def _copy(source: Path, folder: Path) -> None:
    """Without the modes, since the source may be part of a read-only installation."""
    for file in filter(Path.is_file, source.rglob("*")):
        (copy := folder / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _recorded(
    group: TaskGroup, corrections: Corrections, changes: Mapping[str, Change]
) -> TaskGroup:
    texts, gold = [post.text for post in corrections.posts], corrections.gold.values()
    scores = {task: {**each.after, "rows": each.rows} for task, each in changes.items()}
    return group.model_copy(
        update={
            "corrections": group.corrections + len(texts) * bool(changes),
            "data_sha256": content_hash(group.data_sha256, texts, [g.tolist() for g in gold]),
            "validation": scores or group.validation,
        }
    )
