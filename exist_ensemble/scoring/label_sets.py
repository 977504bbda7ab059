"""The labels to score each task over: a recipe's, an edition's, or those that the files have."""

from collections.abc import Mapping, Sequence
from functools import partial

from exist_ensemble.answers.reading import scored_task
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.labels.columns import label_names
from exist_ensemble.data.labels.spellings import with_task_labels
from exist_ensemble.tasks import DECLARED, LATER_TASKS, TASKS, TWEETS, Task, tasks_on
from exist_ensemble.taxonomies import (
    TAXONOMIES,
    Taxonomy,
    label_key,
    labels_of,
    split_labels,
    taxonomy_of,
)


def tasks_to_score(
    predicted: Mapping[str, Table], gold: Mapping[str, Table], declared: Mapping[str, Task]
) -> dict[str, Task]:
    has_edition = any(table.edition for table in gold.values())
    is_later = has_edition or all(map(_has_later_labels, predicted.values()))
    known = _later_tasks([*gold.values(), *predicted.values()]) if is_later else TASKS
    own = {
        name: Task(name, labels_of(_taxonomy_in(name, table, gold[name])), multi_label=True)
        if name in DECLARED
        else scored_task(table, name) or _task_of_labels(name, table, gold[name])
        for name, table in predicted.items()
        if name in gold and name not in (*known, *declared)
    }
    return {**known, **declared, **own}


def _has_later_labels(predictions: Table) -> bool:
    """Whether its tasks are those of 2023 on, even in a table of the user's own."""
    cells = {record.cells[name].strip().upper() for record in predictions.records for name in TASKS}
    return cells <= {"", *(label for task in LATER_TASKS.values() for label in task.labels)}


def _later_tasks(tables: Sequence[Table]) -> dict[str, Task]:
    """Those of the tables' medium, unless a run that learned tweets has answered REPORTED."""
    medium = next((table.medium for table in tables if table.medium), TWEETS)
    cells = (
        f"{name} {record.cells[name]}"
        for table in tables
        for record in table.records
        for name in record.cells
        if name.startswith("task2")
    )
    is_tweets = medium == TWEETS or any("REPORTED" in cell.upper() for cell in cells)
    return LATER_TASKS if is_tweets else tasks_on(medium)


def _taxonomy_in(column: str, predictions: Table, gold: Table) -> Taxonomy:
    """A bundled taxonomy if the files use one, so that its merges and spelling checks apply."""

    def known(names: list[str], taxonomy: Taxonomy) -> int:
        keys = {*map(label_key, taxonomy)}
        return sum(label_key(name) in keys for name in names)

    said, right = label_names(predictions, column), label_names(gold, column)
    closest = max(TAXONOMIES.values(), key=partial(known, [*said, *right]))
    if known(said, closest) == len(said) and known(right, closest) > len(right) / 2:
        return closest
    return taxonomy_of([*sorted(right), *sorted(said)])


def _task_of_labels(name: str, predictions: Table, gold: Table) -> Task:
    def cells(table: Table) -> list[str]:
        return sorted({record.cells[name].strip() for record in table.records} - {""})

    said = cells(predictions)
    said = ["no", "yes"] if {*said} < {"no", "yes"} else said
    every = [*said, *cells(with_task_labels(gold, [Task(name, tuple(said))]))]
    # A label may have a comma of its own, but then its parts are not labels too.
    sets = [parts for parts in map(split_labels, every) if len(parts) > 1]
    is_multi_label = any({*parts} & {*every} for parts in sets)
    labels = [part for cell in every for part in split_labels(cell)] if is_multi_label else every
    return Task(name, labels_of(taxonomy_of(labels)), multi_label=is_multi_label)
