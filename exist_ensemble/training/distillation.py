"""`distil`: train a student on a run's probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from exist_ensemble.cache import cache_path
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.posts import Post, content_hash, posts_of, read_input
from exist_ensemble.data.splits.labelled import Labelled, Row, wordings_in
from exist_ensemble.data.text.language import check_language
from exist_ensemble.data.text.normalise import normalise, wording
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.loop import answer_every
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import Predictor
from exist_ensemble.models import kind_of
from exist_ensemble.prediction import Prediction, named
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe, load_recipe
from exist_ensemble.recipe.declared import TaskRecipe
from exist_ensemble.recipe.entry import Entry
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.run.members import build_members
from exist_ensemble.tasks import ENSEMBLE
from exist_ensemble.training.pipeline import train_plans
from exist_ensemble.training.plan import Plan, continuing, plan_rows


def distil(
    teacher: Path,
    files: Sequence[Path],
    out: Path,
    recipe: str,
    overrides: Mapping[str, object],
    without: Sequence[Path],
    reading: ReadOptions,
    overwrite: bool,
) -> Path:
    """Any labels in `files` are ignored. Texts that are also in `without` are left out."""
    manifest = usable_manifest(teacher)
    for name in manifest.groups.keys() - {ENSEMBLE}:
        log.warning(f"The student will not have {name}, which cannot be distilled.")
        manifest = manifest.with_group(name, None)
    if not manifest.trained:
        raise ExistError(f"{teacher} has no ensemble to distil. Train task1 into it first.")
    if out.resolve() == teacher.resolve():
        raise ExistError(f"--out {out} is the teacher's folder. Choose another.")
    student = _student(recipe, overrides, manifest)
    posts = _posts(files, without, manifest.usual_reading(reading), manifest)
    for spec in {m.spec for m in build_members(student, student.definitions, student.languages)}:
        kind_of(spec, student).check()  # before the teacher's hours of work
    log.info(f"Asking {teacher} about {len(posts):,} texts.")
    predictions = answer_every(Predictor(teacher, manifest), posts, cache=cache_path("teacher"))
    answers = list(zip(posts, predictions, strict=True))

    def plan_of(student: Recipe) -> Plan:
        rows = [_row(post, answer, student) for post, answer in answers]
        digest = content_hash([(row.text, row.language, row.labels, row.soft) for row in rows])
        plan = plan_rows(Labelled(teacher, rows, (), digest), student, list(student.tasks))
        return replace(plan, group=plan.group.model_copy(update={"distilled": True}))

    log.info(f"Training the recipe {recipe} into {out}. Its scores are agreement with {teacher}.")
    return train_plans([continuing(out, ENSEMBLE, student, overwrite, plan_of)], out, overwrite)


def _student(source: str, overrides: Mapping[str, object], teacher: Manifest) -> Recipe:
    """The recipe with the teacher's tasks and languages."""
    taught = teacher.groups[ENSEMBLE]
    definition = TaskRecipe.model_fields.keys() - Entry.model_fields.keys()
    inherited = {
        "edition": taught.recipe.edition,
        "medium": taught.recipe.medium,
        "soft_labels": True,
        "columns": dict(taught.recipe.columns),
        "tasks": {
            name: taught.recipe.tasks[name].model_dump(include=definition)
            for name in teacher.in_state("trained")
        },
        **{f"members.{name}.languages": taught.languages for name in load_recipe(source).members},
    }
    recipe = load_recipe(source, inherited | dict(overrides))
    more_rows = recipe.extra.files or recipe.extra.translations or recipe.extra.descriptions
    if recipe.adaptation or more_rows or recipe.keyed or recipe.apart:
        raise ExistError(
            "A student learns from its teacher alone. Take adaptation, extra, files and "
            f"any task that is trained apart out of the recipe {source}."
        )
    return recipe


def _posts(
    files: Sequence[Path], without: Sequence[Path], reading: ReadOptions, teacher: Manifest
) -> list[Post]:
    if not without:
        log.warning("No --without names a test file, so the student may learn test texts.")
    tested, leaks = wordings_in(without), 0
    distinct: dict[str, Post] = {}
    for post in (post for file in files for post in posts_of(read_input(file, (), reading))):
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


def _row(post: Post, answer: Prediction, student: Recipe) -> Row:
    return Row(
        post.text,
        normalise(post.text, student.normalisation),
        answer.language,
        {task: ",".join(named(label)) for task, label in answer.labels.items()},
        {task: list(scores.values()) for task, scores in answer.scores.items()},
    )
