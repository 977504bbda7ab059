"""From the training files to each member's rows, with every check that needs no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from exist_ensemble.data.posts import Post, content_hash
from exist_ensemble.data.splits.descriptions import with_description, with_descriptions
from exist_ensemble.data.splits.labelled import Labelled, Row, read_labelled
from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.data.splits.translations import with_translations
from exist_ensemble.data.splits.unlabelled import read_corpus, shortest
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.ensemble.member import MemberSpec
from exist_ensemble.models.fitted import Corpus, MemberSplit
from exist_ensemble.progress import log
from exist_ensemble.recipe import Normalisation, Recipe
from exist_ensemble.registry import kind_class
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.members import build_members
from exist_ensemble.run.task_group import TaskGroup
from exist_ensemble.tasks import ENSEMBLE
from exist_ensemble.training.splits import split_rows


@dataclass(frozen=True)
class Plan:
    """How to train some tasks of one group."""

    name: str
    group: TaskGroup
    tasks: list[str]
    splits: Sequence[MemberSplit]
    corpus: Corpus
    rows: Sequence[Row]
    """What the splits' row numbers index: the corpus's, and then any noisy copies."""

    def posts_for(self, spec: MemberSpec) -> dict[int, Post]:
        """By row, as its members read them. An extra file's ids may be other posts'."""
        own = {n: row for n, row in enumerate(self.rows) if row.language in spec.languages}
        if spec.is_keyed:
            return {number: row.original for number, row in own.items() if row.original}
        is_as_read, rules = (
            spec.normalisation == self.group.recipe.normalisation,
            spec.normalisation,
        )

        def text(row: Row) -> str:
            if is_as_read and not row.description:
                return row.text
            return normalise(with_description(row.written, row.description), rules)

        return {number: Post(row.id, text(row), row.language, "") for number, row in own.items()}

    def unlabelled_for(self, spec: MemberSpec) -> list[str]:
        texts = [text for code in spec.languages for text in self.corpus.unlabelled.get(code, ())]
        is_as_read = spec.normalisation == self.group.recipe.normalisation
        return texts if is_as_read else [normalise(text, spec.normalisation) for text in texts]


def continuing(
    run: Path, name: str, recipe: Recipe, overwrite: bool, plan_of: Callable[[Recipe], Plan]
) -> Plan:
    """A run that goes on reads posts as it began to, even if a recipe's defaults have changed."""
    if not (saved := RunFolder(run).manifest().groups.get(name)):
        return plan_of(recipe)
    rules = Normalisation(plain_forms=saved.recipe.normalisation.plain_forms)
    kept: dict[str, object] = {"normalisation": recipe.normalisation.over(rules)}
    if "language_detector" not in recipe.model_fields_set:
        kept["language_detector"] = saved.recipe.language_detector
    order = saved.recipe.languages  # which adding, removing or moving a member can change
    is_reordered = recipe.languages != order and {*recipe.languages} == {*order}
    if is_reordered and name == ENSEMBLE and not recipe.language_order:
        kept["language_order"] = tuple(order)
    plan = plan_of(recipe.model_copy(update=kept))
    is_replaced = overwrite and not saved.members_kept_by(plan.group)
    is_as_written = plan.group.recipe.model_dump() == recipe.model_dump()
    return plan_of(recipe) if is_replaced and not is_as_written else plan


def plan_group(sources: Sources, recipe: Recipe, tasks: list[str]) -> Plan:
    """`recipe` has one group's tasks."""
    for name in recipe.apart:
        return _plan(name, kind_class(recipe.tasks[name].kind).read(sources, recipe), recipe, tasks)
    if recipe.adaptation:
        sources.require("unlabelled", "adaptation")
    data = read_labelled(sources.labelled, recipe, _tasks_to_read(recipe, tasks), sources.golds)
    return plan_rows(data, recipe, tasks, sources.unlabelled)


def plan_rows(data: Labelled, recipe: Recipe, tasks: list[str], posts: Path | None = None) -> Plan:
    """`posts` is the file of unlabelled ones."""
    data = with_translations(with_descriptions(data, recipe), recipe)
    rows, present = [*data.own, *data.extra], {row.language for row in data.own}
    for language in (each for each in recipe.languages if each not in present):
        log.warning(f"{data.path} has no {language!r} rows, so this run leaves that language out.")
    languages = tuple(language for language in recipe.languages if language in present)
    unlabelled = _unlabelled(posts, recipe, languages, rows) if recipe.adaptation and posts else {}
    data = replace(data, sha256=content_hash(data.sha256, unlabelled)) if unlabelled else data
    labels = {name: task.labels for name, task in recipe.definitions.items()}
    return _plan(ENSEMBLE, Corpus(data, labels, languages, unlabelled), recipe, tasks)


def _plan(name: str, corpus: Corpus, recipe: Recipe, tasks: list[str]) -> Plan:
    data, members = corpus.data, recipe.members.items()
    resolved = {key: m.model_copy(update={"options": m.options.resolved()}) for key, m in members}
    group = TaskGroup(
        recipe=recipe.model_copy(update={"members": resolved}),
        languages=corpus.languages,
        labels=corpus.labels,
        data_sha256=data.sha256,
    )
    splits = split_rows(group.members_of(tasks), data, recipe)
    return Plan(name, group, tasks, splits, corpus, [*data.own, *data.extra])


def _tasks_to_read(recipe: Recipe, asked: list[str]) -> list[str]:
    """A shared holdout is stratified by every task, so that it is the same for each of them."""
    members = build_members(recipe, recipe.definitions, recipe.languages)
    served = {task for m in members if {*m.serves} & {*asked} for task in m.serves}
    return [task for task in recipe.tasks if task in served or recipe.holdout != "own"]


def _unlabelled(
    path: Path, recipe: Recipe, languages: Sequence[str], rows: Sequence[Row]
) -> dict[str, list[str]]:
    corpus = read_corpus(path, recipe.languages, recipe, (row.text for row in rows))
    present = [language for language in languages if corpus[language]] or list(languages)
    for language in sorted({*languages} - {*present}):
        log.warning(f"{path} has no {language!r} posts, so that backbone is not adapted.")
    return {
        language: shortest(corpus[language], recipe.unlabelled, f"The {language!r} posts of {path}")
        for language in present
    }
