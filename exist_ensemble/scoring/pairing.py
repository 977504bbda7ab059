"""Read a file of predictions beside a gold file: find their tasks, and match their rows by id."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from exist_ensemble.answers.reading import is_learnt, task_names, why_unanswered
from exist_ensemble.answers.schema import LEARNT, SCORES, UNANSWERED, USUAL_TASKS
from exist_ensemble.data.files.answer_files import (
    check_no_group,
    is_answer_files,
    read_answer_files,
)
from exist_ensemble.data.files.cells import without_guard
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.files.table import Source, path_of, read_table
from exist_ensemble.data.labels.columns import (
    has_scores,
    label_set,
    read_labels,
    read_scores,
)
from exist_ensemble.data.labels.spellings import is_annotated, with_task_labels
from exist_ensemble.data.text.language import language_code
from exist_ensemble.errors import ExistError, Option, listed
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log
from exist_ensemble.recipe import load_recipe
from exist_ensemble.scoring.aligned import AlignedLabels, Labels
from exist_ensemble.scoring.bootstrap import Rows
from exist_ensemble.scoring.label_sets import tasks_to_score
from exist_ensemble.tasks import DECLARED, TASKS, Task

ANSWERS = ReadOptions(exports=False)
"""For reading what `predict` wrote."""

_RECIPE = Option("score tasks of your own", "recipe", "FILE")
_IN_ORDER = "in order"  # a column that marks answers whose only id is their place


@dataclass(frozen=True)
class Pair:
    aligned: AlignedLabels
    languages: Sequence[str]
    """Each of its rows', where the gold says."""
    places: Sequence[int]
    """Each of its rows' place in the gold. Posts that were left unanswered have none."""
    unanswered: int = 0
    learnt: int = 0
    """How many of its posts the run was taught."""

    def rows_by_language(self) -> dict[str, Rows]:
        languages = np.array(self.languages)
        return {
            code: np.flatnonzero(languages == code) for code in sorted({*self.languages} - {""})
        }


def under_recipe(
    recipe: str | Path | None, reading: ReadOptions
) -> tuple[Mapping[str, Task], ReadOptions]:
    """The tasks that a recipe declares, and how to read the gold, with its headers and labels."""
    if not recipe:
        return {}, reading
    loaded = load_recipe(recipe)
    declared = {} if loaded.has_2021_tasks else loaded.definitions
    return declared, reading.under(loaded.columns, loaded.label_map)


def task_tables(
    source: Source,
    more: Collection[str] = (),
    reading: ReadOptions = ANSWERS,
    ids: Collection[str] | None = None,
    run_number: int | None = None,
    medium: str = "",
) -> Mapping[str, Table]:
    """The table that holds each task's labels: EXIST's, those with scores, and `more`."""
    if (path := path_of(source)) and is_answer_files(path):
        check_no_group(path, reading)
        return read_answer_files(path, ids, run_number, medium)
    if isinstance(source, list | tuple) and source and isinstance(source[0], Prediction):
        source = [*map(_as_row, source)]
    table = read_table(source, ("id", "language", *USUAL_TASKS, *more), reading)
    names = dict.fromkeys([*more, *USUAL_TASKS, *(task_names(table) if reading == ANSWERS else ())])
    if not (found := [name for name in names if name in table.columns or has_scores(table, name)]):
        raise ExistError(
            f"{table.path} has no 'task1' column, and no 'task2' or 'labels' either; its columns "
            f"are {listed(table.columns)}.",
            "Give a file with labels.",
            _RECIPE,
        )
    return dict.fromkeys(found, table)


def pair_up(
    predicted: Mapping[str, Table], gold: Source, declared: Mapping[str, Task], reading: ReadOptions
) -> dict[str, Pair]:
    """For each task that both sides label."""
    first, whole = next(iter(predicted.values())), predicted
    predicted = {name: _answered(table, name) for name, table in whole.items()}
    if not (ids := {id_ for table in predicted.values() for id_ in table.ids()}):
        raise ExistError(f"{first.path} has no answers to score.")
    predicted = {name: table for name, table in predicted.items() if any(table.records)}
    _warn_of_left_out(whole)
    truth = task_tables(gold, [*predicted], reading, ids)
    tasks = tasks_to_score(predicted, truth, declared)
    if not (shared := [n for n in predicted if n in truth and n in tasks]):
        raise ExistError(
            f"{first.path} predicts {listed(predicted)}, but {next(iter(truth.values())).path} "
            f"labels {listed(truth)}.",
            "Give a gold file with the predicted tasks' columns.",
            _RECIPE,
        )
    pairs = {}
    for name in shared:
        known, given = (with_task_labels(t[name], tasks.values()) for t in (truth, predicted))
        task = tasks[name]
        right, said = labels_in(known, task), labels_in(given, task)
        # The organisers' gold files leave some posts out, and so does a choice of rows.
        is_chosen = bool(reading.where or reading.annotators)
        withheld = _withheld(whole[name], name)
        rows = _matched(known, given, bool(known.edition) or is_chosen, withheld)
        left_out = [] if is_chosen else sorted({*range(len(said.hard))} - {*rows.values()})
        records = list(known.records)
        places = [place for place in rows if is_annotated(records[place], [name])]
        order = [rows[place] for place in places] + left_out
        aligned = AlignedLabels(task, right[places + [-1] * len(left_out)], said[order])
        _check_complete(aligned, given)
        languages = [language_code(records[place].cells["language"]) for place in places]
        beyond = range(len(records), len(records) + len(left_out))
        answers = list(given.records)
        pairs[name] = Pair(
            aligned,
            languages + [""] * len(left_out),
            [*places, *beyond],
            unanswered=len(records) - len(rows),
            learnt=sum(is_learnt(answers[row]) for row in order),
        )
    if learnt := max(pair.learnt for pair in pairs.values()):
        log.warning(
            f"The run behind {first.path} was taught {learnt:,} of these posts, which flatters its "
            f"scores. The column {LEARNT!r} marks them."
        )
    return pairs


def labels_in(table: Table, task: Task) -> Labels:
    labels = Labels.of_sets(
        task.labels, (label_set(task, each) for each in read_labels(table, task))
    )
    if task in TASKS.values() or task.name in DECLARED:  # which are scored on hard labels alone
        return labels
    soft = [row or [0] * len(task.labels) for row in read_scores(table, task)]
    return Labels(labels.hard, np.array(soft, np.float64))


def _as_row(prediction: Prediction) -> dict[str, Any]:
    scores = {task + SCORES: each for task, each in prediction.scores.items()}
    marks = {UNANSWERED: prediction.unanswered, LEARNT: prediction.learnt, _IN_ORDER: True}
    return {"language": prediction.language, **prediction.labels, **scores, **marks}


def _answered(table: Table, task: str) -> Table:
    table = table.only(lambda record: not why_unanswered(record, task))
    return replace(table, records=list(table.records))


def _withheld(table: Table, task: str) -> list[str]:
    """The ids of the rows without an answer. A malformed row's may be anything."""
    return [
        without_guard(record.cells["id"].strip()) if "id" in table.columns else str(number)
        for number, record in enumerate(table.records, start=1)
        if why_unanswered(record, task)
    ]


def _warn_of_left_out(predicted: Mapping[str, Table]) -> None:
    said = set()
    for task, table in predicted.items():
        reasons = Counter(why_unanswered(row, task).partition(":")[0] for row in table.records)
        del reasons[""]
        counts = ", ".join(f"{listed([why])}: {count:,}" for why, count in reasons.most_common(5))
        if reasons and counts not in said:
            where = f" in {task}" * (reasons.total() > len(_withheld(table, "")))
            log.warning(
                f"{table.path} leaves {reasons.total():,} posts unanswered{where} ({counts}). "
                "They are not scored."
            )
        said.add(counts)


def _matched(
    gold: Table, predictions: Table, may_have_more: bool, withheld: Sequence[str]
) -> dict[int, int]:
    """For each gold row's place, that of the predicted row with its id."""
    ids, answered = gold.ids(), predictions.ids()
    if _IN_ORDER in predictions.columns:
        if len(ids) != (count := len(answered) + len(withheld)):
            raise ExistError(
                f"Expected {len(ids):,} predictions, one for each row of {gold.path} in its "
                f"order; found {count:,}."
            )
        answered, withheld = ([ids[int(n) - 1] for n in each] for each in (answered, withheld))
    rows, excused, known = {id_: row for row, id_ in enumerate(answered)}, {*withheld}, {*ids}
    missing = [id_ for id_ in ids if id_ not in rows and id_ not in excused]
    nameless = sum(id_ not in known for id_ in withheld)
    extra = [] if may_have_more else sorted(rows.keys() - known)
    if len(missing) > nameless or extra:
        raise ExistError(
            f"{predictions.path} should have the same ids as {gold.path}. Missing: "
            f"{listed(missing, most=3)}. Extra: {listed(extra, most=3)}. Predict on the gold "
            "file's posts, and check that no spreadsheet dropped the ids' leading zeros."
        )
    return {place: rows[id_] for place, id_ in enumerate(ids) if id_ in rows}


def _check_complete(aligned: AlignedLabels, predictions: Table) -> None:
    """Refuse predictions that answer some of the gold's posts and not others, or none at all."""
    task, gold, said = aligned.task, aligned.gold, aligned.predicted
    kinds = [("soft", gold.soft > 0, said.soft > 0)]
    if task.first_class or not task.multi_label:
        kinds.append(("hard", gold.hard, said.hard))
    for kind, right, given in kinds:
        if given.any() and (lacking := (right.any(axis=1) & ~given.any(axis=1)).sum()):
            raise ExistError(
                f"{predictions.path} has no {kind} {task.name} label for {lacking} of the gold's "
                "posts. Predict all of them."
            )
    if not aligned.scores(np.arange(len(aligned))):
        raise ExistError(
            f"Of {predictions.path} and its gold, one has hard {task.name} labels only and the "
            "other soft ones. Give files of the same kind."
        )
