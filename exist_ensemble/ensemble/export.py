"""`export`: a run with its encoders as int8 ONNX."""

import shutil
from pathlib import Path
from statistics import mean

from exist_ensemble.data.columns import Layout
from exist_ensemble.data.posts import Post, posts_of, read_input, sample_test
from exist_ensemble.ensemble.card import write_card
from exist_ensemble.ensemble.manifest import MANIFEST_FILE, Manifest
from exist_ensemble.ensemble.model import usable_manifest
from exist_ensemble.ensemble.predictor import Predictor
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.files import drafting
from exist_ensemble.members.member import FROZEN_GRAPH, GRAPH, VALIDATION_FILE, Member, opening
from exist_ensemble.prediction import named
from exist_ensemble.progress import log
from exist_ensemble.tasks import FINEGRAINED

_LEAST_AGREEMENT = 0.95


def export(run: Path, out: Path, file: Path | None) -> dict[str, dict[str, float]]:
    """Returns each task's agreement with the source, on `file` or else the bundled sample."""
    source = usable_manifest(run)
    _check(run, source, out)
    trained = source.in_state("trained")
    layout = Layout(usual=source.usual_columns)
    posts = posts_of(read_input(file or sample_test(trained), (), layout))
    if not file:
        log.info("Checking agreement on the bundled sample. Name a FILE to check it on your posts.")
        posts = [Post(post.id, post.text, "", post.origin) for post in posts]
    parts = {
        name: part.model_copy(update={"exported": True}) for name, part in source.parts.items()
    }
    exported = Manifest(parts=parts, tasks=dict.fromkeys(trained, "trained"))
    members = exported.members_of(trained)
    entries = tuple(e for e in source.members if e.path in {member.path for member in members})
    exported = exported.model_copy(update={"members": entries})
    with drafting(out) as draft:
        for member in members:
            _export_member(member, run / member.path, draft / member.path)
        agreement = _agreement(posts, Predictor(run, source), Predictor(draft, exported))
        (draft / MANIFEST_FILE).write_text(exported.model_dump_json(indent=2) + "\n", "utf-8")
        write_card(draft, exported)
    for task in (
        task for task, each in agreement.items() if each["same_labels"] < _LEAST_AGREEMENT
    ):
        log.warning(f"int8 changes many of {task}'s labels. Evaluate {out} before relying on it.")
    return agreement


def _check(run: Path, manifest: Manifest, out: Path) -> None:
    if any(part.exported for part in manifest.parts.values()):
        raise ExistError(f"{run} is already an export. Name the run that it came from.")
    part = manifest.parts.get(FINEGRAINED)
    if part and FINEGRAINED in manifest.in_state("trained") and part.recipe.finegrained.hierarchy:
        raise ExistError(
            f"{run} has the hierarchical {FINEGRAINED} model, whose LSTMs cannot be exported. "
            f"Export a run without it, or train with --set tasks.{FINEGRAINED}.hierarchy=null."
        )
    with accessing(out, "write"):
        if out.exists() and any(out.iterdir()):
            raise ExistError(f"{out} is not empty. Export into a new folder, or delete that one.")


def _export_member(member: Member, source: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    for name in {*member.files, VALIDATION_FILE} - {GRAPH, FROZEN_GRAPH}:
        shutil.copyfile(source / name, folder / name)
    if GRAPH not in member.files:
        return
    import torch

    from exist_ensemble.members.panel import load_member
    from exist_ensemble.members.quantisation import save_graphs

    log.info(f"Exporting {member.path}.")
    with opening(source):
        # Exported SDPA guards against texts with no tokens, which is slow and cannot happen.
        model = load_member(source, member, torch.float32, attn_implementation="eager")
    frozen = folder / FROZEN_GRAPH if FROZEN_GRAPH in member.files else None
    save_graphs(model, member.base.trained_layers, folder / GRAPH, frozen)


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
