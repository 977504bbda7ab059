"""Predictions as a table: one row out for each row in, in the same order."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from exist_ensemble.data.files.cells import as_cell, with_guard
from exist_ensemble.data.files.shards import files_of
from exist_ensemble.data.posts import UNANSWERED, Post
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.files import atomic_write
from exist_ensemble.prediction import Prediction
from exist_ensemble.submission.kept import KeptColumn
from exist_ensemble.tasks import Task

Answered = Iterable[tuple[Post, Prediction | None]]
"""A post with a fault has no prediction."""

TYPED = (".parquet", ".xlsx")

_ROW_GROUP = 8192
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_575, 16_384, 32_767  # Excel's limits
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


@dataclass(frozen=True)
class Columns:
    """Those after `id` and `language`."""

    tasks: Sequence[Task]
    scores: bool = True
    unanswered: bool = False
    kept: Sequence[KeptColumn] = ()

    def answer(self, post: Post, prediction: Prediction | None) -> dict[str, Any]:
        """A row without the kept columns."""
        row: dict[str, Any] = {"id": post.id, "language": prediction and prediction.language}
        for name in (task.name for task in self.tasks):
            row[name] = prediction and prediction.labels[name]
            if self.scores:
                scores = prediction and {k: round(p, 8) for k, p in prediction.scores[name].items()}
                row[f"{name}_scores"] = scores
        return row | ({UNANSWERED: post.fault or None} if self.unanswered else {})

    def flat_answer(self, post: Post, prediction: Prediction | None) -> dict[str, Any]:
        """With a column for each score, and a set of labels in one cell."""
        labels = {f"{task.name}_scores": task.labels for task in self.tasks}
        cells: dict[str, Any] = {}
        for name, value in self.answer(post, prediction).items():
            if name in labels:
                cells |= {f"{name}.{label}": value and value[label] for label in labels[name]}
            else:
                cells[name] = None if value is None else as_cell(value)
        return cells

    @property
    def flat_header(self) -> list[str]:
        return [*self.flat_answer(Post("", "", "", ""), None), *(each.name for each in self.kept)]


def check_table_path(path: Path, source: Path | None, rows: int) -> None:
    """Refuse, before predicting, an output that cannot be written or would replace an input."""
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise ExistError(
            f"--out should be a file that ends in {listed(_WRITERS)}, found {path}. For a "
            "submission folder, add --team NAME."
        )
    if source and path.exists() and any(map(path.samefile, files_of(source))):
        raise ExistError(f"--out {path} is the input file, which would be lost. Choose another.")
    if path.suffix.lower() == ".xlsx" and rows > _SHEET_ROWS:
        raise ExistError(f"A sheet holds {_SHEET_ROWS:,} rows, not {rows:,}. Write a .csv file.")


def write_table(path: Path, columns: Columns, answered: Answered, work: Path) -> list[Path]:
    """`work` is a folder for the unfinished file."""
    with atomic_write(path, beside=work) as draft:
        _WRITERS[path.suffix.lower()](draft, columns, answered)
    return [path]


def json_lines(columns: Columns, answered: Answered) -> Iterator[bytes]:
    for post, prediction in answered:
        row = columns.answer(post, prediction)
        for each in columns.kept:
            value = post.given.get(each.header)
            row[each.name] = None if isinstance(value, float) and math.isnan(value) else value
        # Half an emoji, which JSON input can hold, is written as the escape that it came as.
        line = json.dumps(row, ensure_ascii=False, default=as_cell)
        yield f"{line}\n".encode(errors="backslashreplace")


def _write_json_lines(path: Path, columns: Columns, answered: Answered) -> None:
    with path.open("wb") as file:
        file.writelines(json_lines(columns, answered))


def _write_delimited(path: Path, columns: Columns, answered: Answered, delimiter: str) -> None:
    def write(values: Iterable[str | float | None]) -> None:
        cells = [f"{v:.6f}" if isinstance(v, float) else as_cell(v) for v in values]
        cells = [cell if _NUMBER.fullmatch(cell) else with_guard(cell) for cell in cells]
        (quoted if "\r" in "".join(cells) else usual).writerow(cells)

    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        usual = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        # Python 3.11 would leave a cell with a carriage return unquoted.
        quoted = csv.writer(file, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
        write(columns.flat_header)
        for post, prediction in answered:
            kept = (as_cell(post.given.get(each.header)) for each in columns.kept)
            write([*columns.flat_answer(post, prediction).values(), *kept])


def _write_workbook(path: Path, columns: Columns, answered: Answered) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if (width := len(columns.flat_header)) > _SHEET_COLUMNS:
        raise ExistError(f"A sheet holds {_SHEET_COLUMNS:,} columns, not {width:,}. Write a .csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")

    def cell(value: object) -> Any:
        if isinstance(value, datetime) and value.tzinfo:  # Excel has no time zones
            return value.astimezone(UTC).replace(tzinfo=None)
        is_too_big = isinstance(value, int | float) and not abs(value) < 10**15  # it would round
        if not (isinstance(value, str) or is_too_big):
            return value
        text = _whole_letters(as_cell(value))
        escaped = _NOT_IN_XML.sub(lambda char: f"_x{ord(char[0]):04X}_", text)
        if len(escaped) > _SHEET_CHARACTERS:
            raise ExistError(
                f"A sheet's cell holds {_SHEET_CHARACTERS:,} characters, and {listed([text])} has "
                "more. Write a .csv file."
            )
        written = WriteOnlyCell(sheet, escaped)
        written.data_type = "s"  # never a formula
        return written

    sheet.append([*map(cell, columns.flat_header)])
    try:
        for post, prediction in answered:
            values = columns.flat_answer(post, prediction) | _typed(columns, post)
            sheet.append([*map(cell, values.values())])
    except Exception:
        book.save(path)  # only this deletes openpyxl's own copy of the rows before the process ends
        raise
    book.save(path)


def _write_parquet(path: Path, columns: Columns, answered: Answered) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    kinds = {"text": pa.string(), "boolean": pa.bool_(), "integer": pa.int64()}
    kinds |= {"float": pa.float64(), "date": pa.date32(), "time": pa.timestamp("us")}
    kinds["time with zone"] = pa.timestamp("us", "UTC")
    types = {each.name: kinds[each.kind] for each in columns.kept}
    for task in columns.tasks:
        types[task.name] = pa.list_(pa.string()) if task.multi_label else pa.string()
        types[f"{task.name}_scores"] = pa.struct(dict.fromkeys(task.labels, pa.float64()))
    names = [*columns.answer(Post("", "", "", ""), None), *(each.name for each in columns.kept)]
    schema = pa.schema({name: types.get(name, pa.string()) for name in names})
    rows = (
        {name: _whole_letters(v) if isinstance(v, str) else v for name, v in row.items()}
        for row in (columns.answer(*pair) | _typed(columns, pair[0]) for pair in answered)
    )
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := list(islice(rows, _ROW_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, schema))


def _typed(columns: Columns, post: Post) -> dict[str, object]:
    return {each.name: each.typed(post.given.get(each.header)) for each in columns.kept}


def _whole_letters(text: str) -> str:
    return text.encode(errors="replace").decode()


_WRITERS: dict[str, Callable[[Path, Columns, Answered], None]] = {
    ".jsonl": _write_json_lines,
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
