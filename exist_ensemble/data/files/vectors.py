"""A user's own numbers for each post, keyed by its id: embeddings, or a model's probabilities."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.data.files.answer_files import is_answer_files, read_answer_files
from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import ReadOptions, plain
from exist_ensemble.data.files.records import Record, Table
from exist_ensemble.data.files.rows import POST_COLUMNS
from exist_ensemble.data.files.shards import files_of
from exist_ensemble.data.files.table import read_table
from exist_ensemble.data.labels.columns import has_scores, read_scores
from exist_ensemble.data.posts import UNANSWERED, plain_id
from exist_ensemble.errors import ExistError, accessing, first_line, listed
from exist_ensemble.tasks import LATER_TASKS, Task
from exist_ensemble.taxonomies import label_key

Vector = NDArray[np.float64]

_LAYOUT = ReadOptions(exports=False)
_ROW_NUMBERS = re.compile(r"_\d+|unnamed: 0|index|__index_level_0__")  # as pandas writes them
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\.?([eE][-+]?\d+)?\s*")
_UNREAD = (".npy", ".pt", ".pth", ".pkl", ".pickle", ".safetensors")
_SUM_TOLERANCE = 0.03  # for scores that were rounded
_AS_NPZ = "Save it with numpy.savez(FILE, ids=ids, vectors=matrix), or as a table."


@dataclass(frozen=True)
class _Vectors:
    path: Path
    by_id: Mapping[str, Vector]
    names: Sequence[str] = ()
    """Of a table's columns, where each has one number."""


def files_sha256(files: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for path in _paths(files):
        with accessing(path, "read"):
            found = (
                sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else files_of(path)
            )
            for file in found:
                with file.open("rb") as opened:
                    digest.update(hashlib.file_digest(opened, "sha256").digest())
    return digest.hexdigest()


def read_embeddings(files: Sequence[str]) -> dict[str, Vector]:
    parts = [*map(_embeddings, _paths(files))]
    first = parts[0]
    width = len(next(iter(first.by_id.values())))
    for part in parts:
        if first.names and part.names and part.names != first.names:
            raise ExistError(
                f"{part.path} should have the columns of {first.path}, but they differ in "
                f"{listed(sorted({*part.names} ^ {*first.names}), 3)}."
            )
        for id_, vector in part.by_id.items():
            if len(vector) != width or not width or not (np.abs(vector) < 1e30).all():
                found = f"{len(vector)}" if len(vector) != width else "NaN, infinity or none"
                raise ExistError(
                    f"{part.path}, id {id_}: expected {width or 'some'} finite numbers, as the "
                    f"first id has; found {found}."
                )
    return _joined(parts)


def read_probabilities(files: Sequence[str], task: Task, medium: str) -> dict[str, Vector]:
    """Of the task's classes, given that its parent applies. An unanswered row has NaNs."""
    return _joined([_probabilities(path, task, medium) for path in _paths(files)])


def _paths(files: Sequence[str]) -> Iterator[Path]:
    return (Path(file).expanduser() for file in files)


def _joined(parts: Sequence[_Vectors]) -> dict[str, Vector]:
    joined: dict[str, Vector] = {}
    for part in parts:
        for id_, vector in part.by_id.items():
            if not np.array_equal(joined.setdefault(plain_id(id_), vector), vector, True):
                raise ExistError(
                    f"{part.path} gives the id {listed([id_])} other numbers than an earlier file "
                    "does. Every post needs its own id, across the training and test files."
                )
    return joined


def _table(path: Path, known: Sequence[str] = ()) -> Table:
    if (suffix := path.suffix.lower()) in _UNREAD:
        raise ExistError(f"{path}: a {suffix} file is not read. {_AS_NPZ}")
    table = read_table(_from_npz(path) if suffix == ".npz" else path, ("id", *known), _LAYOUT)
    first, *others = table.records
    if not others and all(isinstance(value, list) for value in first.given.values()):
        rows = [{"id": id_, "vector": vector} for id_, vector in first.given.items()]
        table = read_table(rows, ("id",), _LAYOUT)  # it was a JSON object of lists, by id
    if "id" not in table.columns:
        raise ExistError(
            f"{path} has no 'id' column; its columns are {listed(table.columns, 4)}. Add one with "
            "each post's id, under a header line."
        )
    table = replace(table, path=path, records=[replace(r, path=path) for r in table.records])
    table.count_rows()
    return table


def _from_npz(path: Path) -> list[dict[str, object]]:
    """Of the ids and a matrix, or of one array an id."""
    try:
        with accessing(path, "read"), np.load(path, allow_pickle=False) as saved:
            arrays = dict(saved)
    except (ValueError, TypeError, EOFError, BadZipFile) as error:
        raise ExistError(
            f"{path} should hold arrays of text and numbers: {first_line(error)}. {_AS_NPZ} Give "
            "ids as a list, not a pandas column."
        ) from error
    if ids := [arrays.pop(name) for name in [*arrays] if plain(name) in ("id", "ids", "id_exist")]:
        matrices = [each for each in arrays.values() if each.ndim == 2]
        if len(matrices) != 1 or ids[0].shape != matrices[0].shape[:1]:
            raise ExistError(f"{path} should hold one matrix, with a row for each id. {_AS_NPZ}")
        pairs = [*zip(ids[0].tolist(), matrices[0], strict=True)]
    else:
        pairs = [(id_, np.atleast_1d(each.squeeze())) for id_, each in arrays.items()]
    if not pairs or any(vector.ndim != 1 for _, vector in pairs):
        raise ExistError(f"{path} should hold one vector for each id. {_AS_NPZ}")
    return [{"id": id_, "vector": vector} for id_, vector in pairs]


def _embeddings(path: Path) -> _Vectors:
    table = _table(path)
    names = _own_columns(table)
    first = next(iter(table.records)).cells.raw
    lists = [name for name in names if _is_list(first.get(name))]

    def vector(record: Record) -> Vector:
        return np.hstack([[], *(_numbers(record, name) for name in lists or names)])

    by_id = {id_: vector(record) for id_, record in table.identified()}
    return _Vectors(path, by_id, () if lists else names)


def _own_columns(table: Table) -> list[str]:
    """Those with any numbers, but for the labels, which a member must not read."""
    return sorted(
        name
        for name in {*table.columns} - {*POST_COLUMNS, *LATER_TASKS}
        if not _ROW_NUMBERS.fullmatch(name)
        and any(
            _is_list(r.cells.raw.get(name)) or _NUMBER.fullmatch(r.cells[name])
            for r in table.records
        )
    )


def _is_list(value: object) -> bool:
    return isinstance(value, list | np.ndarray) or str(value).lstrip().startswith("[")


def _numbers(record: Record, column: str) -> Vector | float:
    value = record.cells.raw.get(column)
    try:
        if not _is_list(value):
            return float(as_cell(value).replace(",", "."))  # a spreadsheet in Spanish writes 0,5
        items = re.findall(r"[^\s,\[\]]+", value) if isinstance(value, str) else value
        return np.ravel(np.array(items, np.float64))
    except (ValueError, TypeError, OverflowError) as error:
        raise ExistError(
            f"{record.origin}: expected numbers under {listed([column])}, found "
            f"{listed([as_cell(value)])}. Correct it, or remove that column."
        ) from error


def _probabilities(path: Path, task: Task, medium: str) -> _Vectors:
    if is_answer_files(path):
        table = read_answer_files(path, medium=medium).get(task.name, Table(path, (), ()))
    else:
        table = _with_scores(_table(path, [task.name]), task)
    if not has_scores(table, task.name):
        raise ExistError(
            f"{path} has no probabilities for {task.name}. Give it a column for each of "
            f"{listed(task.labels)}, or narrow the member's tasks."
        )
    by_id = {}
    for (id_, record), row in zip(table.identified(), read_scores(table, task), strict=True):
        if not row and record.cells[UNANSWERED]:
            by_id[id_] = np.full(len(task.classes), np.nan)
            continue
        if not row or not (task.multi_label or abs(sum(row) - 1) < _SUM_TOLERANCE):
            raise ExistError(
                f"{record.origin}: the probabilities of {listed(task.labels)} should be there"
                f"{'' if task.multi_label else ' and sum to 1'}; found {row or 'none'}."
            )
        classes = np.array(row[task.first_class :])
        applies = 1 - sum(row[: task.first_class]) if task.multi_label else classes.sum()
        even = np.full(len(classes), 1 / len(classes))
        by_id[id_] = np.minimum(classes / applies, 1) if applies else even
    return _Vectors(path, by_id)


def _with_scores(table: Table, task: Task) -> Table:
    """Columns may be named after the labels alone. Of two labels, one will do."""
    labels = {label_key(label): label for label in task.labels}
    columns = {labels[key]: name for name in table.columns if (key := label_key(name)) in labels}
    is_binary = len(task.labels) == 2 and not task.multi_label
    needed = {*task.classes} <= columns.keys() or (is_binary and columns)
    if has_scores(table, task.name) or not needed:
        return table

    def scores(record: Record) -> dict[str, object]:
        given = {label: float(np.sum(_numbers(record, name))) for label, name in columns.items()}
        rest = dict.fromkeys(task.labels if is_binary else (), 1 - sum(given.values()))
        return {column: rest | given}

    column = f"{task.name}_scores"
    records = [record.with_cells(scores(record)) for record in table.records]
    return replace(table, columns=[*table.columns, column], records=records)
