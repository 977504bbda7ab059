"""Predictions as a table: one row out for each row in, in the same order."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

from exist_ensemble.data.posts import Post
from exist_ensemble.data.records import as_spreadsheet_text
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.files import drafting
from exist_ensemble.prediction import Prediction, named

Rows = Iterator[dict[str, Any]]

_ROW_GROUP = 8192


def check_table_path(path: Path, source: Path) -> None:
    """Refuse, before predicting, an output that cannot be written or would replace the input."""
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise ExistError(
            f"--out should be a file that ends in {listed(_WRITERS)}, found {path}. For a "
            "submission folder, add --team NAME."
        )
    if path.exists() and path.samefile(source):
        raise ExistError(f"--out {path} is the input file, which would be lost. Choose another.")


def write_table(path: Path, answered: Iterable[tuple[Post, Prediction]], work: Path) -> list[Path]:
    """`work` is a folder on the same file system for the unfinished file."""
    with drafting(path, beside=work) as draft:
        _WRITERS[path.suffix.lower()](draft, starmap(_row, answered))
    return [path]


def _row(post: Post, prediction: Prediction) -> dict[str, Any]:
    row: dict[str, Any] = {"id": post.id, "language": prediction.language}
    for task, label in prediction.labels.items():
        row[task] = label
        if scores := prediction.scores.get(task):
            row[f"{task}_scores"] = {name: round(p, 8) for name, p in scores.items()}
    return row


def _write_json_lines(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _write_delimited(path: Path, rows: Rows, delimiter: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        for number, row in enumerate(rows):
            cells: dict[str, str] = {}
            for column, value in row.items():
                if isinstance(value, dict):
                    cells |= {f"{column}.{label}": f"{p:.6f}" for label, p in value.items()}
                else:
                    cells[column] = as_spreadsheet_text(",".join(named(value)))
            if number == 0:
                writer.writerow(cells)
            writer.writerow(cells.values())


def _write_parquet(path: Path, rows: Rows) -> None:
    import pyarrow.parquet

    first = next(rows)
    # An empty list of labels would leave its column without a type.
    typical = {name: [""] if isinstance(value, list) else value for name, value in first.items()}
    schema, rows = pyarrow.Table.from_pylist([typical]).schema, chain([first], rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := list(islice(rows, _ROW_GROUP)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


_WRITERS: dict[str, Callable[[Path, Rows], None]] = {
    ".jsonl": _write_json_lines,
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".parquet": _write_parquet,
}
