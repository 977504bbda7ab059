"""`evaluate`: score predictions against gold labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from exist_ensemble.data.files.answer_files import edition_of
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.table import Source
from exist_ensemble.errors import ExistError, public
from exist_ensemble.scoring.bootstrap import Rows, intervals
from exist_ensemble.scoring.pairing import Pair, pair_up, task_tables, under_recipe


@public
def evaluate(
    predictions: Source,
    gold: Source,
    *,
    breakdown: bool = False,
    against: Source | None = None,
    recipe: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, str | Sequence[str]] | None = None,
    run_number: int | None = None,
    label_map: Mapping[str, Mapping[Any, str]] | None = None,
    header: bool = True,
    quotes: bool | None = None,
    annotators: Mapping[str, str | Sequence[str]] | None = None,
) -> dict[str, dict[str, Any]]:
    """`{task: {metric: value}}` for each task that both sides label.

    Either is a table, or a folder, zip or single file in one of EXIST's formats. `predictions` may
    also be what `Model.predict` returned for the gold's rows. With `breakdown`, each task also has
    `rows`, `by_language` and `by_class`, and counts any `unanswered` posts, which are not scored,
    and any `learnt` ones. With other predictions to compare `against`, it has each metric's
    `difference` from theirs: its `value`, and the `low` and `high` ends of a paired bootstrap's
    middle 95%.

    `recipe` describes tasks of your own. `columns` names the gold's unusual headers, and `where`
    chooses its rows, as in `{"split": "test"}`. `run_number` chooses among a submission's runs.
    `label_map` names the gold's own values, as in `{"task1": {"hateful": "sexist"}}`. `header`
    and `quotes` say whether the gold has a header line, and whether quotes enclose its cells.
    `annotators` derives the gold from one group's answers, as in `{"gender": "F"}`.
    """
    rows, group = (
        {name: [v] if isinstance(v, str) else v for name, v in (choice or {}).items()}
        for choice in (where, annotators)
    )
    reading = ReadOptions(
        columns or {}, rows, {}, label_map or {}, header, quotes, annotators=group
    )
    return score(predictions, gold, reading, breakdown, against, recipe, run_number)


def score(
    predictions: Source,
    gold: Source,
    reading: ReadOptions,
    breakdown: bool,
    against: Source | None,
    recipe: str | Path | None,
    run_number: int | None,
) -> dict[str, dict[str, Any]]:
    """As `evaluate`, with the gold's options as one value."""
    declared, reading = under_recipe(recipe, reading)
    medium = edition_of(gold)[1]  # a submission may have several

    def paired(source: Source, number: int | None) -> dict[str, Pair]:
        tables = task_tables(source, declared, run_number=number, medium=medium)
        return pair_up(tables, gold, declared, reading)

    ours = paired(predictions, run_number)
    scores = {name: _scores(pair, breakdown) for name, pair in ours.items()}
    if against is not None:
        theirs = paired(against, None)
        if not ours.keys() & theirs.keys():
            raise ExistError("The two sets of predictions have no task in common to compare.")
        for name in ours.keys() & theirs.keys():
            scores[name]["difference"] = _difference(ours[name], theirs[name])
    return scores


def _scores(pair: Pair, breakdown: bool) -> dict[str, Any]:
    aligned, every = pair.aligned, np.arange(len(pair.aligned))
    scores: dict[str, Any] = aligned.scores(every)
    if breakdown:
        scores["rows"] = len(every)
        scores |= {name: n for name in ("unanswered", "learnt") if (n := getattr(pair, name))}
        scores["by_language"] = {
            language: {**aligned.scores(rows), "rows": len(rows)}
            for language, rows in pair.rows_by_language().items()
        }
        scores["by_class"] = aligned.by_class(every) if "macro_f1" in scores else {}
    return scores


def _difference(ours: Pair, theirs: Pair) -> dict[str, dict[str, float]]:
    """On the posts that both answered."""
    _, own, other = np.intersect1d(ours.places, theirs.places, return_indices=True)

    def differences(rows: Rows) -> dict[str, float]:
        first, second = ours.aligned.scores(own[rows]), theirs.aligned.scores(other[rows])
        return {metric: first[metric] - second[metric] for metric in first if metric in second}

    return intervals(differences, np.arange(len(own)))
