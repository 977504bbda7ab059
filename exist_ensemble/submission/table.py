"""Predictions as a table: one row out for each row in, in the same order."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from exist_ensemble.data.columns import plain
from exist_ensemble.data.posts import Post
from exist_ensemble.data.records import as_cell, as_spreadsheet_text
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.files import atomic_write
from exist_ensemble.prediction import Prediction

Rows = Iterator[dict[str, Any]]

_ROW_GROUP = 8192
_SHEET_ROWS, _SHEET_CHARACTERS = 1_048_575, 32_767  # Excel's limits, under a header
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def check_table_path(path: Path, source: Path, rows: int) -> None:
    """Refuse, before predicting, an output that cannot be written or would replace the input."""
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise ExistError(
            f"--out should be a file that ends in {listed(_WRITERS)}, found {path}. For a "
            "submission folder, add --team NAME."
        )
    if path.exists() and path.samefile(source):
        raise ExistError(f"--out {path} is the input file, which would be lost. Choose another.")
    if path.suffix.lower() == ".xlsx" and rows > _SHEET_ROWS:
        raise ExistError(f"A sheet holds {_SHEET_ROWS:,} rows, not {rows:,}. Write a .csv file.")


def write_table(
    path: Path, answered: Iterable[tuple[Post, Prediction]], work: Path, keep: bool = False
) -> list[Path]:
    """`work` is a folder for the unfinished file. With `keep`, the input's columns follow."""
    suffix = path.suffix.lower()
    kept = (lambda value: value) if suffix == ".jsonl" else as_cell
    with atomic_write(path, beside=work) as draft:
        _WRITERS[suffix](draft, (_row(*pair, kept if keep else None) for pair in answered))
    return [path]


def _row(post: Post, prediction: Prediction, kept: Callable[[Any], Any] | None) -> dict[str, Any]:
    row: dict[str, Any] = {"id": post.id, "language": prediction.language}
    for task, label in prediction.labels.items():
        row[task] = label
        if scores := prediction.scores.get(task):
            row[f"{task}_scores"] = {name: round(p, 8) for name, p in scores.items()}
    for name, value in post.given.items() if kept else ():
        while plain(name).partition(".")[0] in row or name in row:
            name = f"input_{name}"
        row[name] = kept and kept(value)
    return row


def _flat(rows: Rows) -> Iterator[list[str | float]]:
    """The header, then the rows, with a column for each score."""
    for number, row in enumerate(rows):
        cells: dict[str, str | float] = {}
        for column, value in row.items():
            if isinstance(value, dict):
                cells |= {f"{column}.{label}": score for label, score in value.items()}
            else:
                cells[column] = as_cell(value)
        if number == 0:
            yield list(cells)
        yield list(cells.values())


def _write_json_lines(path: Path, rows: Rows) -> None:
    # Half an emoji, which JSON input can hold, is written as the escape that it came as.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows)


def _write_delimited(path: Path, rows: Rows, delimiter: str) -> None:
    def cell(value: str | float) -> str:
        if not isinstance(value, str):
            return f"{value:.6f}"
        return value if _NUMBER.fullmatch(value) else as_spreadsheet_text(value)

    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        usual = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        # Python 3.11 would leave a cell with a carriage return unquoted.
        quoted = csv.writer(file, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
        for values in _flat(rows):
            cells = [*map(cell, values)]
            (quoted if "\r" in "".join(cells) else usual).writerow(cells)


def _write_workbook(path: Path, rows: Rows) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")

    def cell(value: str | float) -> Any:
        if not isinstance(value, str):
            return value
        escaped = _NOT_IN_XML.sub(lambda char: f"_x{ord(char[0]):04X}_", _whole_letters(value))
        if len(escaped) > _SHEET_CHARACTERS:
            raise ExistError(
                f"A sheet's cell holds {_SHEET_CHARACTERS:,} characters, and {listed([value])} has "
                "more. Write a .csv file."
            )
        text = WriteOnlyCell(sheet, escaped)
        text.data_type = "s"  # never a formula
        return text

    for values in _flat(rows):
        sheet.append([*map(cell, values)])
    book.save(path)


def _write_parquet(path: Path, rows: Rows) -> None:
    import pyarrow.parquet

    first = next(rows)
    # An empty list of labels would leave its column without a type.
    examples: dict[type, object] = {list: [""], str: ""}
    typical = {name: examples.get(type(value), value) for name, value in first.items()}
    schema = pyarrow.Table.from_pylist([typical]).schema
    rows = (
        {name: _whole_letters(v) if isinstance(v, str) else v for name, v in row.items()}
        for row in chain([first], rows)
    )
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := list(islice(rows, _ROW_GROUP)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def _whole_letters(text: str) -> str:
    return text.encode(errors="replace").decode()


_WRITERS: dict[str, Callable[[Path, Rows], None]] = {
    ".jsonl": _write_json_lines,
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
