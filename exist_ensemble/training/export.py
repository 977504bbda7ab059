"""`export`: a run with its encoders as int8 ONNX."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from exist_ensemble.data.posts import Post, posts_of, read_input, sample_test
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.files import atomic_write
from exist_ensemble.inference.loop import answer_every
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import Predictor
from exist_ensemble.models import kind_of
from exist_ensemble.prediction import Prediction, named
from exist_ensemble.progress import log
from exist_ensemble.run.card import write_card
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.run.member_files import MemberEntry, opening

_MOST_CHANGED = 0.05  # of a task's labels
_NEAR_TIE = 0.02  # a change of scores within which either label is as good


def export(run: Path, out: Path, file: Path | None) -> dict[str, dict[str, float]]:
    """Returns each task's agreement with the source, on `file` or else the bundled sample."""
    source = usable_manifest(run)
    trained, reading = source.in_state("trained"), source.usual_reading()
    members = source.members_of(trained)
    kinds = {m: kind_of(m.spec, source.groups[m.spec.group].recipe) for m in members}
    if any(group.exported for group in source.groups.values()):
        raise ExistError(f"{run} is already an export. Name the run that it came from.")
    for reason in filter(None, (kind.unexportable for kind in kinds.values())):
        raise ExistError(f"{run} has {reason}.")
    with accessing(out, "write"):
        if out.exists() and any(out.iterdir()):
            raise ExistError(f"{out} is not empty. Export into a new folder, or delete that one.")
    posts = posts_of(read_input(file or sample_test(trained), (), reading))
    if not file:
        log.info("Checking agreement on the bundled sample. Name a FILE to check it on your posts.")
        posts = [Post(post.id, post.text, "", post.origin) for post in posts]
    groups = {name: g.model_copy(update={"exported": True}) for name, g in source.groups.items()}
    first, entries = {m.spec: m for m in reversed(members)}.values(), []
    with atomic_write(out) as draft:
        for member, kind in kinds.items():
            log.info(f"Exporting {member.path}.")
            with opening(folder := run / member.path, source.entry(member)):
                name = kind.export(member, folder, draft / member.path, member in first)
            entries.append(MemberEntry.of(draft, member.path, name))
        exported = Manifest(parts=groups, members=tuple(entries))
        exported = RunFolder(draft).record(exported, dict.fromkeys(trained, "trained"))
        write_card(draft, exported)
        both = (Predictor(run, source), Predictor(draft, exported))
        pairs = list(zip(*(answer_every(each, posts) for each in both), strict=True))
        return {task: _agreement(task, pairs) for task in trained}


def _agreement(task: str, pairs: Sequence[tuple[Prediction, Prediction]]) -> dict[str, float]:
    """Refuses an export that would not answer as its source does."""
    pairs = [(a, b) for a, b in pairs if a.labels[task] is not None]
    same = np.array([{*named(a.labels[task])} == {*named(b.labels[task])} for a, b in pairs])
    scores = np.array([[[*each.scores[task].values()] for each in pair] for pair in pairs])
    gaps = np.abs(scores[:, 0] - scores[:, 1]).max(axis=1)
    if (changed := np.mean(~same & (gaps > _NEAR_TIE))) > _MOST_CHANGED:
        raise ExistError(
            f"int8 changes {changed:.0%} of {task}'s labels on these {len(pairs):,} posts, where "
            f"up to {_MOST_CHANGED:.0%} may change, so no export was written.",
            "Predict with the run itself, or check on more posts like those that it learnt from.",
        )
    return {"same_labels": same.mean(), "mean_score_gap": gaps.mean(), "rows": len(pairs)}
