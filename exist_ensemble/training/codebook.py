"""The tasks and labels that a person's file adds to a run's own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from exist_ensemble.data.files.records import Table
from exist_ensemble.data.labels.spellings import with_task_labels, yes_or_no
from exist_ensemble.data.labels.typed import MOST_LABELS, task_in
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Rule
from exist_ensemble.errors import ExistError, Option, expected, listed
from exist_ensemble.recipe import Recipe, describe
from exist_ensemble.run.task_group import TaskGroup
from exist_ensemble.tasks import FINEGRAINED, Parent, Task
from exist_ensemble.taxonomies import label_key, split_labels

_FEWEST = 3  # posts with a label, below which it may be a slip
_ALIKE, _SAME = 0.65, 0.9  # how far two spellings match
_NONE = "none"


def new_task(table: Table, name: str, first: Task) -> Task:
    """It is under the run's `first` task, if the file labels only the posts that it applies to."""
    records, parent = with_task_labels(table, [first]).records, None
    pairs = [(label_key(r.cells[first.name].strip()), r.cells[name].strip()) for r in records]
    if len(first.labels) == 2 and not first.multi_label:
        ruled_out = [label_key(own) for above, own in pairs if above == label_key(first.labels[0])]
        if len(ruled_out) >= _FEWEST and {*ruled_out} <= {"", _NONE}:
            parent = Parent(first.name, first.labels[1], _NONE)
    cells = [own for _, own in pairs if own and not (parent and label_key(own) == _NONE)]
    task = replace(task_in(name, cells), parent=parent)
    if len(task.classes) > min(MOST_LABELS, max(len(cells) / 2, 2)):
        raise ExistError(
            f"{table.path} has {len(task.classes):,} different values of {name} in "
            f"{len(cells):,} posts, too many to be labels.",
            f"Use up to {MOST_LABELS}, each for several posts.",
        )
    counts = _counts(table, task)
    for label in (label for label, count in counts.items() if count < _FEWEST):
        usual = [each for each, count in counts.items() if count >= _FEWEST]
        if counts[label] == 1 and not yes_or_no(task) and _is_like(label, usual, _ALIKE):
            raise _unknown(table, name, label, usual)
    return task


def with_new_labels(table: Table, task: Task, others: Sequence[Task]) -> Task:
    """They follow its own. If the file uses none of its own, they take their place."""
    refined = {each.refines.task for each in others if each.refines}
    is_yes_or_no = len(task.labels) == 2 and not task.multi_label
    if is_yes_or_no or task.refines or task.name in {FINEGRAINED, *refined}:
        return task
    counts, known = _counts(table, task), {*map(label_key, task.labels)}
    new = sorted((label for label in counts if label_key(label) not in known), key=str.casefold)
    for place, label in enumerate(new):
        if counts[label] < _FEWEST or place == MOST_LABELS or _is_like(label, task.labels, _SAME):
            raise _unknown(table, task.name, label, task.labels)
    is_used = not {*map(label_key, task.classes)}.isdisjoint(map(label_key, counts))
    return replace(task, classes=(*task.classes * (is_used or len(new) < 2), *new))


def kept_classes(task: Task, old: Task | None) -> int:
    """How many of its classes, from the first, the run knew already."""
    return len(old.classes) if old and task.classes[: len(old.classes)] == old.classes else 0


def with_tasks(group: TaskGroup, tasks: Sequence[Task]) -> tuple[TaskGroup, dict[Member, str]]:
    """A group with these new or changed tasks, and the path that each member is copied from."""
    values, rules = group.recipe.model_dump(mode="json"), dict(group.rules)
    for task in tasks:
        old = group.task(task.name) if task.name in group.recipe.tasks else None
        first = next(iter(values["tasks"].values()))
        own = values["tasks"].get(task.name) or first | {"seeds": first["seeds"][:1]}
        values["tasks"][task.name] = own | _declared(task)
        for member in values["members"].values() if not old else ():
            member["tasks"].append(task.name)
        is_kept = kept_classes(task, old)
        rules[task.name] = (
            _widened(group.rule(task.name), task) if is_kept else Rule(majority=False)
        )
    try:
        recipe = Recipe.model_validate(values) if tasks else group.recipe
    except ValidationError as error:
        raise ExistError(
            f"The run cannot have {listed(task.name for task in tasks)}: {describe(error)}",
            "",
            Option("give a column a task's name", "column", "NAME=COLUMN"),
        ) from error
    labels = group.labels | {task.name: task.labels for task in tasks}
    wider = group.model_copy(update={"recipe": recipe, "labels": labels})
    sources = {member: _source(member, group) for member in wider.every_member}
    voters = {old.voter: new.voter for new, old in sources.items() if old.serves[0] in new.serves}
    for name, rule in rules.items():
        weights = {k: {voters[v]: w for v, w in own.items()} for k, own in rule.weights.items()}
        rules[name] = rule.model_copy(update={"weights": weights})
    left_out = {new.voter: None for new, old in sources.items() if old.voter in group.left_out}
    wider = wider.model_copy(update={"rules": rules, "left_out": tuple(left_out)})
    return wider, {new: old.path for new, old in sources.items()}


def _source(member: Member, group: TaskGroup) -> Member:
    """The same member, or for a task that has members of its own, one that reads as it will."""
    alike = [m for m in group.every_member if (m.spec, m.fold) == (member.spec, member.fold)]
    same = (m for m in alike if m.seed == member.seed and {*m.serves} <= {*member.serves})
    return next(same, min(alike, key=lambda each: each.voter in group.left_out))


def _declared(task: Task) -> Mapping[str, Any]:
    under = task.parent and vars(task.parent)
    return {"labels": task.classes, "multi_label": task.multi_label, "under": under}


def _widened(rule: Rule, task: Task) -> Rule:
    """A new class is neither favoured nor held back."""
    classes, old = len(task.classes), rule.thresholds
    biases = rule.biases and (*rule.biases, *[0.0] * (classes - len(rule.biases)))
    thresholds = old and (*old, *[0.5 if task.multi_label else 1 / len(old)] * (classes - len(old)))
    total = 1 if task.multi_label else sum(thresholds)
    thresholds = tuple(each / total for each in thresholds)
    return rule.model_copy(update={"biases": biases, "thresholds": thresholds})


def _counts(table: Table, task: Task) -> Counter[str]:
    """Of each label in its column, in its first spelling."""
    cells = [record.cells[task.name].strip() for record in table.records]
    names = [n for cell in cells for n in (split_labels(cell) if task.multi_label else [cell]) if n]
    spellings = {label_key(name): name for name in reversed(names)}
    return Counter(spellings[label_key(name)] for name in names)


def _is_like(label: str, others: Sequence[str], cutoff: float) -> bool:
    return bool(get_close_matches(label_key(label), [*map(label_key, others)], cutoff=cutoff))


def _unknown(table: Table, task: str, label: str, known: Sequence[str]) -> ExistError:
    origin = next((r.origin for r in table.records if label in r.cells[task]), table.path)
    return ExistError(
        f"{origin}: unknown {task} label {listed([label])}. {expected(label, known)}",
        f"A new label needs a name of its own, and {_FEWEST} posts.",
        Option("map it", "label", f"{task}.VALUE=LABEL"),
    )
