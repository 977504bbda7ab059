"""The tasks to classify by, and what their labels mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml
from pydantic import TypeAdapter, ValidationError

from exist_ensemble.answers.schema import UNANSWERED
from exist_ensemble.asking.likelihoods import letters
from exist_ensemble.asking.prompting import BUNDLED
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.files.rows import POST_COLUMNS
from exist_ensemble.errors import ExistError, Option, expected, listed
from exist_ensemble.reading import read_text
from exist_ensemble.recipe import load_recipe
from exist_ensemble.recipe.sections import Text
from exist_ensemble.tasks import TASKS, TWEETS, Task, is_ranked_by_icm, tasks_on
from exist_ensemble.taxonomies import label_key

_BY_TASK = TypeAdapter(dict[Text, dict[Text, Text]])
_DEFINE = Option("give your own", "definitions", "FILE")


@dataclass(frozen=True)
class Defined:
    task: Task
    meanings: Mapping[str, str]
    """Of its classes."""


def defined_tasks(
    table: Table, names: Sequence[str], recipe: str | None, file: Path | None
) -> list[Defined]:
    """Those with these `names`, or else the first, after any parents.

    They are the `recipe`'s, or else the table's edition's. A task of the definitions' `file`
    that has other labels stands alone.
    """
    own = _read(file) if file else {}
    if recipe:
        tasks = load_recipe(recipe, None, table.edition, table.medium).definitions
    else:
        tasks = {**tasks_on(table.medium or TWEETS, table.edition or 2021)}
        for name, meanings in own.items():
            known = {*map(label_key, tasks[name].labels)} if name in tasks else set()
            if not (known and known >= {*map(label_key, meanings)}):
                tasks[name] = Task(name, tuple(meanings))
    wanted = {*names} or {next(iter([*own, *tasks, "task1"]))}
    for name in sorted(wanted - tasks.keys()):
        raise ExistError(f"There is no task {name!r}.", expected(name, tasks), _DEFINE)
    wanted |= {parent.task for name in wanted if (parent := tasks[name].parent)}
    usual = _read(BUNDLED / "definitions.yaml")
    usual = {n: usual[n] for n, t in tasks.items() if t == TASKS.get(n) or is_ranked_by_icm(t)}
    return [
        _defined(task, usual.get(name, {}) | own.get(name, {}), tasks)
        for name, task in tasks.items()
        if name in wanted
    ]


def _defined(task: Task, given: Mapping[str, str], tasks: Mapping[str, Task]) -> Defined:
    if task.name in (*POST_COLUMNS, UNANSWERED):
        raise ExistError(f"The answers have a column {task.name!r} already.", "Rename that task.")
    if task.refines:
        raise ExistError(f"{task.name} refines another task, which `ask` cannot follow.")
    if task.parent and task.parent.label not in tasks[task.parent.task].classes:
        raise ExistError(f"{task.name} is for {task.parent.label!r}, which is no longer a label.")
    if len({*map(letters, task.classes)} - {""}) < max(len(task.classes), 2):
        raise ExistError(
            f"{task.name} needs two or more labels that differ in their letters or digits; found "
            f"{listed(task.classes)}."
        )
    meanings = {label_key(label): meaning for label, meaning in given.items()}
    if missing := [label for label in task.classes if label_key(label) not in meanings]:
        raise ExistError(f"{task.name} has no definition of {listed(missing)}.", option=_DEFINE)
    return Defined(task, {label: meanings[label_key(label)] for label in task.classes})


def _read(file: Path) -> dict[str, dict[str, str]]:
    try:
        # This loader builds only text, lists and mappings, so a label may be YES or 1.
        return _BY_TASK.validate_python(yaml.load(read_text(file), yaml.BaseLoader))
    except (yaml.YAMLError, ValidationError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        fault = f": see line {mark.line + 1}" if mark else ""
        raise ExistError(
            f"{file} is not YAML with each task's labels and their definitions{fault}.",
            "Write it as in `task1: {sexist: DEFINITION, non-sexist: DEFINITION}`.",
        ) from error
