"""Predictions as a table: one row out for each row in, in the same order."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from exist_ensemble.data.posts import Post
from exist_ensemble.data.table import as_spreadsheet_text
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.files import drafting
from exist_ensemble.prediction import Prediction, named

Rows = Iterator[dict[str, Any]]


def check_table_path(path: Path, source: Path) -> None:
    """Refuse, before predicting, an output that cannot be written or would replace the input."""
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise ExistError(
            f"--out should be a file that ends in {listed(_WRITERS)}, found {path}. For a "
            "submission folder, add --team NAME."
        )
    if path.exists() and path.samefile(source):
        raise ExistError(f"--out {path} is the input file, which would be lost. Choose another.")


def write_table(path: Path, posts: Iterable[Post], predictions: Iterable[Prediction]) -> list[Path]:
    rows = (_row(post, prediction) for post, prediction in zip(posts, predictions, strict=True))
    with drafting(path) as draft:
        _WRITERS[path.suffix.lower()](draft, rows)
    return [path]


def _row(post: Post, prediction: Prediction) -> dict[str, Any]:
    row: dict[str, Any] = {"id": post.id, "language": prediction.language}
    for task, label in prediction.labels.items():
        row[task] = label
        row[f"{task}_scores"] = {name: round(p, 8) for name, p in prediction.scores[task].items()}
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

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(rows)), path)


_WRITERS: dict[str, Callable[[Path, Rows], None]] = {
    ".jsonl": _write_json_lines,
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".parquet": _write_parquet,
}
