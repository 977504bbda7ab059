"""A study from Python: what the commands do, with DataFrames in and out."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.table import Source
from exist_ensemble.errors import ExistError, expected, public
from exist_ensemble.shares.collection import files_read
from exist_ensemble.shares.findings import Question, find_shares
from exist_ensemble.shares.periods import Every
from exist_ensemble.shares.sampling import Request, draw_sample
from exist_ensemble.shares.wording import log_notes

_PURPOSES = ("estimate", "training")
_FIGURES = ("flagged", "estimate", "low", "high")


@public
def sample(
    answers: Source,
    size: int,
    *,
    by: str | Sequence[str] = (),
    task: str | None = None,
    purpose: Literal["estimate", "training"] = "estimate",
    without: Source | Sequence[Source] | None = None,
    seed: int = 0,
    where: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Posts to label, in a random order, with an empty column for each task.

    `answers` is what `predict_frame` returned, or a file that `predict` wrote. The rows keep a
    DataFrame's index, which is also their id if it has no `id`. `out` saves them as a sheet too.
    """
    if purpose not in _PURPOSES:
        raise ExistError(f"No sample is for {purpose!r}.", expected(str(purpose), _PURPOSES))
    reading = _reading(columns, where)
    answers = _with_ids(answers, reading)
    request = Request(size, purpose == "training", _listed(by), task, _sources(without), seed)
    sheet = draw_sample(answers, request, reading, fspath(out) if out else None, overwrite)
    drawn = pd.DataFrame([*sheet.rows])
    for each in sheet.tasks:
        drawn[each.name] = pd.Series([None] * len(drawn), dtype=object)
    if isinstance(answers, pd.DataFrame):
        ids = answers.iloc[:, reading.names(map(str, answers.columns)).index("id")]
        places = {as_cell(id_).strip(): place for place, id_ in enumerate(ids)}
        own = ids.iloc[[places[id_] for id_ in drawn["id"]]]
        drawn = drawn.set_axis(own.index).assign(id=own.array)
    return drawn


@public
def estimate(
    answers: Source,
    gold: Source | Sequence[Source] | None = None,
    *,
    by: str | Sequence[str] = (),
    time: str | None = None,
    every: Every | None = None,
    compare: Sequence[Any] = (),
    trend: bool = False,
    task: str | None = None,
    width: float = 0.05,
    where: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    label_map: Mapping[str, Mapping[str, str]] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Each label's share with its 95% interval, a row for each item of `estimate --json`.

    `gold` is a labelled sample, or a list of them. `columns` and `label_map` describe it, and
    `where` chooses among the answers. `out` writes the page too.
    """
    reading, golds = _reading(columns, where, label_map), _sources(gold)
    groups = [*map(as_cell, _listed(compare))]
    question, page = Question(task, _listed(by), time, every, groups, trend, width), None
    if out:
        from exist_ensemble.shares.page import page_at, write_page

        page = page_at(fspath(out), overwrite, files_read(answers, *golds))
    golds = [_with_ids(each, reading) for each in golds]
    findings = find_shares(_with_ids(answers, ReadOptions()), golds, question, reading)
    if page:
        write_page(findings, page)
    log_notes(findings)
    return pd.DataFrame(findings.items()).astype(dict.fromkeys(_FIGURES, float))


@public
def adapt(
    labelled: Source,
    *,
    run: str | PathLike[str],
    base: str | PathLike[str] = "ready",
    tasks: str | Sequence[str] = (),
    where: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    label_map: Mapping[str, Mapping[str, str]] | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a copy of `base` that has learnt these labels, as `train --from` does, and return it.

    `tasks` are the columns to learn, even ones that `base` lacks. By default they are its own.
    """
    from exist_ensemble.run.hub import new_run_folder
    from exist_ensemble.training.correcting import correct_run

    out, reading = new_run_folder(fspath(run)).expanduser(), _reading(columns, where, label_map)
    correct_run(labelled, base, out, reading, _listed(tasks), overwrite)
    return out


def _reading(
    columns: Mapping[str, str] | None,
    where: Mapping[str, Any] | None,
    label_map: Mapping[str, Mapping[str, str]] | None = None,
) -> ReadOptions:
    rows = {name: [*map(as_cell, _listed(values))] for name, values in (where or {}).items()}
    return ReadOptions(columns or {}, rows, label_map=label_map or {})


def _with_ids(source: Any, reading: ReadOptions) -> Any:
    """The index, unlike a row's number, stays with a post when a DataFrame is sorted or cut."""
    if not isinstance(source, pd.DataFrame) or "id" in reading.names(map(str, source.columns)):
        return source
    ids = source.index.to_flat_index() if source.index.is_unique else range(len(source))
    return source.assign(id=ids)


def _listed(values: Any) -> list[Any]:
    return [*values] if pd.api.types.is_list_like(values) else [values] * (values is not None)


def _sources(given: Any) -> list[Source]:
    """One table or several. A list of dictionaries is one."""
    if isinstance(given, list | tuple) and not (given and isinstance(given[0], Mapping)):
        return [*given]
    return [] if given is None else [given]
