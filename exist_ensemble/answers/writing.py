"""Answers to a table: one row out for each row in, in the same order."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from exist_ensemble.answers.kept import typed
from exist_ensemble.answers.schema import LEARNT, SCORES, UNANSWERED, Columns, continuation
from exist_ensemble.answers.spreadsheets import (
    SHEET_COLUMNS,
    SHEET_ROWS,
    pieces,
    text_cell,
    typed_cell,
    whole_letters,
    write_csv,
)
from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.posts import Post
from exist_ensemble.errors import ExistError
from exist_ensemble.prediction import Prediction

Answered = Iterable[tuple[Post, Prediction]]

SUFFIXES = (".jsonl", ".csv", ".tsv", ".parquet", ".xlsx")
TABLE = "table of answers"
"""Its kind, as an `Output`."""

_ROW_GROUP = 8192
_POST_WIDTH, _WIDTHS = 80, {"id": 22, UNANSWERED: 18}  # in characters


def write_table(path: Path, columns: Columns, answered: Answered, for_person: bool = False) -> None:
    """In the format of its suffix. For a person, a sheet or a CSV starts with the post."""
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        with path.open("wb") as file:
            file.writelines(json_lines(columns, answered))
    elif suffix == ".parquet":
        _write_parquet(path, columns, answered)
    elif suffix == ".xlsx":
        _write_workbook(path, columns, answered, for_person)
    else:
        write_csv(path, _delimited_rows(columns, answered, for_person), for_person)


def check_rows(path: Path, rows: int) -> None:
    """Refuse, before predicting, more than the format holds."""
    if path.suffix.lower() == ".xlsx" and rows > SHEET_ROWS:
        raise ExistError(f"A sheet holds {SHEET_ROWS:,} rows, not {rows:,}.", "Write a .csv file.")


def json_lines(columns: Columns, answered: Answered) -> Iterator[bytes]:
    for post, prediction in answered:
        row = columns.answer(post, prediction)
        for each in columns.kept:
            value = post.given.get(each.header)
            row[each.name] = None if isinstance(value, float) and math.isnan(value) else value
        # Half an emoji, which JSON input can hold, is written as the escape that it came as.
        line = json.dumps(row, ensure_ascii=False, default=as_cell)
        yield f"{line}\n".encode(errors="backslashreplace")


def _flat_names(columns: Columns, for_person: bool) -> list[str]:
    first = [each.name for each in columns.kept if for_person and each.is_post]
    return [*dict.fromkeys([*first, *columns.flat_header, *(each.name for each in columns.kept)])]


def _delimited_rows(columns: Columns, answered: Answered, for_person: bool) -> Iterator[list[str]]:
    yield (names := _flat_names(columns, for_person))
    for post, prediction in answered:
        row = columns.flat_answer(post, prediction)
        row |= {name: f"{value:.6f}" for name, value in row.items() if isinstance(value, float)}
        row |= {each.name: post.given.get(each.header) for each in columns.kept}
        yield [as_cell(row[name]) for name in names]


def _write_workbook(path: Path, columns: Columns, answered: Answered, for_person: bool) -> None:
    from openpyxl import Workbook

    long = {
        each.name: [each.name, *(continuation(each.name, n + 1) for n in range(1, each.cells))]
        for each in columns.kept
        if each.cells > 1
    }
    names = _flat_names(columns, for_person)
    names += [name for parts in long.values() for name in parts[1:]]
    if len(names) > SHEET_COLUMNS:
        raise ExistError(
            f"A sheet holds {SHEET_COLUMNS:,} columns, not {len(names):,}.", "Write a .csv file."
        )
    book = Workbook(write_only=True)
    try:
        append = _headed(book.create_sheet("predictions"), names, columns, for_person)
        for post, prediction in answered:
            row = columns.flat_answer(post, prediction) | _typed(columns, post)
            for name, parts in long.items():
                row.update(zip_longest(parts, pieces(row[name])))
            append(row)
    finally:
        book.save(path)  # even after a failure, as only this deletes openpyxl's copy of the rows


def _headed(
    sheet: Any, names: list[str], columns: Columns, wrap: bool
) -> Callable[[dict[str, Any]], None]:
    """Give a sheet its widths and frozen header, and return what adds a row to it."""
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    posts = {each.name for each in columns.kept if each.is_post}
    widths = {task.name: max(map(len, (task.name, *task.labels))) + 2 for task in columns.tasks}
    widths |= _WIDTHS | dict.fromkeys(posts, _POST_WIDTH)
    widths |= {each.name: 20 for each in columns.kept if each.kind.startswith("time")}
    header = [text_cell(sheet, name) for name in names]
    for place, (name, cell) in enumerate(zip(names, header, strict=True), start=1):
        width = widths.get(name, max(len(name) + 2, 12))
        sheet.column_dimensions[get_column_letter(place)].width = min(width, _POST_WIDTH)
        cell.font = Font(bold=True)
    sheet.freeze_panes = "A2"
    sheet.append(header)
    wrapped = Alignment(wrap_text=True, vertical="top")

    def append(row: dict[str, Any]) -> None:
        cells = {name: typed_cell(sheet, row[name]) for name in names}
        for name in posts if wrap else ():
            cells[name].alignment = wrapped
        sheet.append([*cells.values()])

    return append


def _write_parquet(path: Path, columns: Columns, answered: Answered) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    kinds = {"text": pa.string(), "boolean": pa.bool_(), "integer": pa.int64()}
    kinds |= {"float": pa.float64(), "date": pa.date32(), "time": pa.timestamp("us")}
    kinds["time with zone"] = pa.timestamp("us", "UTC")
    types = {LEARNT: pa.bool_()} | {each.name: kinds[each.kind] for each in columns.kept}
    for task in columns.tasks:
        types[task.name] = pa.list_(pa.string()) if task.multi_label else pa.string()
        types[task.name + SCORES] = pa.struct(dict.fromkeys(task.labels, pa.float64()))
    names = [*columns.header, *(each.name for each in columns.kept)]
    schema = pa.schema({name: types.get(name, pa.string()) for name in names})
    rows = (
        {name: whole_letters(v) if isinstance(v, str) else v for name, v in row.items()}
        for row in (columns.answer(*pair) | _typed(columns, pair[0]) for pair in answered)
    )
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := list(islice(rows, _ROW_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, schema))


def _typed(columns: Columns, post: Post) -> dict[str, Any]:
    return {each.name: typed(post.given.get(each.header), each.kind) for each in columns.kept}
