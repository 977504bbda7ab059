"""`distil`: train a student on a run's probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from exist_ensemble.data.columns import Layout
from exist_ensemble.data.labelled import Labelled, Row, wordings_in
from exist_ensemble.data.language import check_language
from exist_ensemble.data.normalise import normalise, wording
from exist_ensemble.data.posts import Post, content_hash, posts_of, read_input
from exist_ensemble.ensemble.hearing import Need
from exist_ensemble.ensemble.lineup import lineup
from exist_ensemble.ensemble.manifest import Manifest
from exist_ensemble.ensemble.model import usable_manifest
from exist_ensemble.ensemble.plan import plan_rows
from exist_ensemble.ensemble.predictor import Predictor
from exist_ensemble.ensemble.training import train_plans
from exist_ensemble.errors import ExistError
from exist_ensemble.prediction import Prediction, named
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe, load_recipe
from exist_ensemble.recipe.declared import EnsembleTask
from exist_ensemble.recipe.sections import TaskRecipe
from exist_ensemble.tasks import ENSEMBLE, FINEGRAINED


def distil(
    teacher: Path,
    files: Sequence[Path],
    out: Path,
    recipe: str,
    overrides: Mapping[str, object],
    without: Sequence[Path],
    layout: Layout,
    overwrite: bool,
) -> Path:
    """Any labels in `files` are ignored. Texts that are also in `without` are left out."""
    manifest = usable_manifest(teacher)
    if FINEGRAINED in manifest.parts:
        log.warning(f"The student will not have {FINEGRAINED}, which cannot be distilled.")
        manifest = manifest.with_part(FINEGRAINED, None)
    if not manifest.trained:
        raise ExistError(f"{teacher} has no ensemble to distil. Train task1 into it first.")
    if out.resolve() == teacher.resolve():
        raise ExistError(f"--out {out} is the teacher's folder. Choose another.")
    student = _student(recipe, overrides, manifest)
    posts = _posts(files, without, replace(layout, usual=manifest.usual_columns), manifest)

    from exist_ensemble.members.backbone import open_backbone
    from exist_ensemble.members.cache import cache_path

    for base in {m.base for m in lineup(student, student.definitions, student.languages)}:
        if not base.is_ngrams:  # before the teacher's hours of work
            open_backbone(base, student.max_length)
    log.info(f"Asking {teacher} about {len(posts):,} texts.")
    answers = Predictor(teacher, manifest).predict(
        posts, need=Need.EVERYTHING, total=len(posts), journal=cache_path("teacher")
    )
    rows = [_row(post, said, student) for post, said in zip(posts, answers, strict=True)]
    digest = content_hash([(row.text, row.language, row.labels, row.soft) for row in rows])
    log.info(f"Training the recipe {recipe} into {out}. Its scores are agreement with {teacher}.")
    plan = plan_rows(Labelled(teacher, rows, (), digest), student, list(student.tasks))
    plan = replace(plan, part=plan.part.model_copy(update={"distilled": True}))
    return train_plans([plan], out, overwrite)


def _student(source: str, overrides: Mapping[str, object], teacher: Manifest) -> Recipe:
    """The recipe with the teacher's tasks and languages."""
    taught = teacher.parts[ENSEMBLE]
    definition = EnsembleTask.model_fields.keys() - TaskRecipe.model_fields.keys()
    inherited = {
        "edition": taught.recipe.edition,
        "soft_labels": True,
        "columns": dict(taught.recipe.columns),
        "tasks": {
            name: taught.recipe.tasks[name].model_dump(include=definition)
            for name in teacher.in_state("trained")
        },
        **{f"members.{name}.languages": taught.languages for name in load_recipe(source).members},
    }
    recipe = load_recipe(source, inherited | dict(overrides))
    if recipe.adaptation or recipe.extra.files or FINEGRAINED in recipe.tasks:
        raise ExistError(
            f"A student learns from its teacher alone. Take adaptation, extra and {FINEGRAINED} "
            f"out of the recipe {source}."
        )
    return recipe


def _posts(
    files: Sequence[Path], without: Sequence[Path], layout: Layout, teacher: Manifest
) -> list[Post]:
    if not without:
        log.warning("No --without names a test file, so the student may learn test texts.")
    tested, leaks = wordings_in(without), 0
    distinct: dict[str, Post] = {}
    for post in (post for file in files for post in posts_of(read_input(file, (), layout))):
        check_language(post.language, teacher.languages, post.origin)
        if (key := wording(post.text)) in tested:
            leaks += 1
        else:
            distinct.setdefault(key, post)
    if not distinct:
        raise ExistError("Every text is also in a file named by --without. Add other texts.")
    if without:
        log.info(f"Leaving out {leaks:,} rows whose texts are in the --without files.")
    return list(distinct.values())


def _row(post: Post, said: Prediction, student: Recipe) -> Row:
    return Row(
        post.text,
        normalise(post.text, student.normalisation),
        said.language,
        {task: ",".join(named(answer)) for task, answer in said.labels.items()},
        {task: list(scores.values()) for task, scores in said.scores.items()},
    )
