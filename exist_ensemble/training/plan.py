"""From the training files to each member's rows, with every check that needs no model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from exist_ensemble.data.descriptions import with_description, with_descriptions
from exist_ensemble.data.labelled import Labelled, Row, read_labelled
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import content_hash
from exist_ensemble.data.sources import Sources
from exist_ensemble.data.translations import with_translations
from exist_ensemble.data.unlabelled import read_corpus, shortest
from exist_ensemble.data.vectors import files_sha256
from exist_ensemble.ensemble.member import MemberSpec
from exist_ensemble.errors import ExistError
from exist_ensemble.models.finegrained.corpus import Corpus, read_finegrained
from exist_ensemble.models.fitted import MemberSplit
from exist_ensemble.progress import log
from exist_ensemble.recipe import Normalisation, Recipe
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.members import build_members
from exist_ensemble.run.task_group import TaskGroup
from exist_ensemble.tasks import ENSEMBLE, FINEGRAINED
from exist_ensemble.training.splits import split_rows


@dataclass(frozen=True)
class Plan:
    """How to train some tasks of one group."""

    name: str
    group: TaskGroup
    tasks: list[str]
    splits: Sequence[MemberSplit]
    unlabelled: Mapping[str, Sequence[str]]
    rows: Sequence[Row]
    """What the splits' row numbers index."""
    corpus: Corpus | None = None
    data: Labelled | None = None
    """The ensemble's rows as they were read, which cross-validation splits anew."""

    def texts_for(self, spec: MemberSpec) -> tuple[dict[int, str], list[str]]:
        """Its labelled texts by row, and its unlabelled ones, as its members read them."""
        own = {n: row for n, row in enumerate(self.rows) if row.language in spec.languages}
        if spec.is_keyed:
            return {number: row.key for number, row in own.items()}, []
        others = [text for code in spec.languages for text in self.unlabelled.get(code, ())]
        recipe = self.group.recipe
        if spec.normalisation == recipe.normalisation and not recipe.extra.descriptions:
            return {number: row.text for number, row in own.items()}, others
        whole = {n: with_description(row.written, row.description) for n, row in own.items()}
        texts = {number: normalise(text, spec.normalisation) for number, text in whole.items()}
        return texts, [normalise(text, spec.normalisation) for text in others]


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
    is_replaced = overwrite and saved.members_kept_by(plan.group) is None
    is_as_written = plan.group.recipe.model_dump() == recipe.model_dump()
    return plan_of(recipe) if is_replaced and not is_as_written else plan


def plan_ensemble(sources: Sources, recipe: Recipe, tasks: list[str]) -> Plan:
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
    unlabelled, digest = {}, data.sha256
    if recipe.adaptation and posts:
        unlabelled = _unlabelled(posts, recipe, languages, rows)
        digest = content_hash(digest, unlabelled)
    recipe = _with_hashed_files(recipe, data)
    labels = {name: task.labels for name, task in recipe.definitions.items()}
    group = TaskGroup(recipe=recipe, languages=languages, labels=labels, data_sha256=digest)
    splits = split_rows(group.members_of(tasks), data, recipe)
    return Plan(ENSEMBLE, group, tasks, splits, unlabelled, rows, data=data)


def plan_finegrained(sources: Sources, recipe: Recipe, tasks: list[str]) -> Plan:
    corpus = read_finegrained(sources, recipe)
    digest = content_hash(
        *(corpus.labels, corpus.texts, corpus.training, corpus.validation, corpus.unlabelled),
        [astuple(post) for post in corpus.detection],
        corpus.glove and corpus.glove.sha256(),
    )
    labels, language = {FINEGRAINED: corpus.labels}, corpus.languages[0]
    group = TaskGroup(recipe=recipe, languages=corpus.languages, labels=labels, data_sha256=digest)
    sides = corpus.training, corpus.validation
    splits = [MemberSplit(m, *sides, list(corpus.validation)) for m in group.members_of(tasks)]
    unlabelled = {language: corpus.unlabelled} if corpus.unlabelled else {}
    rows = [Row(text, text, language, {}) for text in corpus.texts]
    return Plan(FINEGRAINED, group, tasks, splits, unlabelled, rows, corpus)


def _with_hashed_files(recipe: Recipe, data: Labelled) -> Recipe:
    if not recipe.keyed:
        return recipe
    if not all(row.key for row in data.own):
        raise ExistError(
            f"members.{recipe.keyed[0]} finds a post's numbers by its id, so {data.path} and any "
            "validation file need an id column. Add it, or name it with --column id=NAME."
        )
    members = dict(recipe.members)
    for name in recipe.keyed:
        digest = files_sha256(members[name].files)
        members[name] = members[name].model_copy(update={"files_sha256": digest})
    return recipe.model_copy(update={"members": members})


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
