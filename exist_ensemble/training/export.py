"""`export`: a run with its encoders as int8 ONNX."""

from pathlib import Path
from statistics import mean

from exist_ensemble.data.posts import Post, posts_of, read_input, sample_test
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.files import atomic_write
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import Predictor, Resources
from exist_ensemble.models import kind_of
from exist_ensemble.prediction import named
from exist_ensemble.progress import log
from exist_ensemble.run.card import write_card
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.run.member_files import MemberEntry, opening
from exist_ensemble.tasks import group_of

_LEAST_AGREEMENT = 0.95


def export(run: Path, out: Path, file: Path | None) -> dict[str, dict[str, float]]:
    """Returns each task's agreement with the source, on `file` or else the bundled sample."""
    source = usable_manifest(run)
    trained, reading = source.in_state("trained"), source.usual_reading()
    members = source.members_of(trained)
    kinds = {m: kind_of(m.spec, source.groups[group_of(m.serves[0])].recipe) for m in members}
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
        both = (Predictor(run, source, Resources()), Predictor(draft, exported, Resources()))
        agreement = _agreement(posts, *both)
    for task in (t for t, each in agreement.items() if each["same_labels"] < _LEAST_AGREEMENT):
        log.warning(f"int8 changes many of {task}'s labels. Evaluate {out} before relying on it.")
    return agreement


def _agreement(
    posts: list[Post], source: Predictor, exported: Predictor
) -> dict[str, dict[str, float]]:
    ours, theirs = (list(each.predict(posts, total=len(posts))) for each in (source, exported))
    pairs = list(zip(ours, theirs, strict=True))
    return {
        task: {
            "same_labels": mean(
                float({*named(a.labels[task])} == {*named(b.labels[task])}) for a, b in pairs
            ),
            "mean_score_gap": mean(
                max(abs(p - b.scores[task][label]) for label, p in a.scores[task].items())
                for a, b in pairs
            ),
            "rows": len(pairs),
        }
        for task in ours[0].labels
    }
