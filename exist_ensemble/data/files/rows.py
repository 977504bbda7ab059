"""From the rows that any format gives to a table whose columns have the product's names."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from exist_ensemble.data.files.cells import MAX_CELL_CHARACTERS, Cells, as_cell
from exist_ensemble.data.files.columns import TEXT_HEADERS, ReadOptions, plain
from exist_ensemble.data.files.exports import ENVELOPES, Values, export_reader, posts_in, value_at
from exist_ensemble.data.files.layout import Layout
from exist_ensemble.data.files.records import OnDisk, Record, Table
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.reading import NOT_TEXT, is_damaged

POST_COLUMNS = ("text", "id", "language", "test_case")

_SAMPLE_ROWS = 100
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


class RawRow(NamedTuple):
    line: int
    values: Values
    """Under the file's own headers."""
    fault: str = ""
    passed_over: int = 0


@dataclass(frozen=True)
class RawTable:
    path: Path
    rows: Callable[[], Iterator[RawRow]]
    headers: Sequence[str] = ()
    """Empty where each row may have keys of its own."""
    is_all_text: bool = False
    edition: int | None = None
    medium: str = ""


def table_of(raw: RawTable, known: Collection[str], reading: ReadOptions) -> Table:
    """One that has no rows has no columns either, unless its format declares them."""
    first = list(islice(_posts(raw, reading), _SAMPLE_ROWS))
    sample = [row.values for row in first if not row.fault] or [dict.fromkeys(raw.headers)]
    reading = reading.by_name([*dict.fromkeys(key for values in sample for key in values)])
    completed = _completion(sample, reading)
    sample = [*map(completed, sample)]
    reading.distinct_names(raw.path, [*sample[0]], known)

    headers: dict[str, str] = {}
    every = (completed(row.values) for row in _posts(raw, reading) if not row.fault)
    for values in sample if raw.headers else every:
        if not values.keys() <= headers.keys():
            headers |= dict(zip(values, reading.names(values), strict=True))
    needs_text = "text" in known and "text" in headers.values()
    single = [name for name in POST_COLUMNS if name in known]

    @lru_cache(1024)
    def names(keys: tuple[str, ...]) -> tuple[list[str], str]:
        """And what is wrong with them. Rows may spell a key differently, but not one row twice."""
        found = reading.names(keys)
        if needs_text and "text" not in found:
            return found, f"expected a 'text', found {listed(keys)}."
        twins = [k for k, n in zip(keys, found, strict=True) if n in known and found.count(n) > 1]
        return found, f"{listed(twins)} name one column. Choose with --column." * bool(twins)

    def records() -> Iterator[Record]:
        for line, values, fault, passed_over in _posts(raw, reading):
            given = completed(values)
            columns, wrong_keys = names(tuple(given))
            named = dict(zip(columns, given.values(), strict=True))
            record = Record(raw.path, line, Cells(named), given, "", passed_over)
            fault = fault or wrong_keys or _fault(named, single)
            yield record.rejected(fault, reading.keep_going) if fault else record

    if first and not headers:
        Record(raw.path, first[0].line, Cells({})).rejected(first[0].fault or "it is empty.", False)
    if headers:
        reading.check_named(raw.path, headers)
    if needs_text and "text" not in reading.given({*map(plain, headers)}):
        _check_text(raw, headers, sample)
    columns, rows = [*dict.fromkeys(headers.values())], OnDisk(records)
    own = {column: header for header, column in headers.items()}
    samples = {header: as_cell(value)[:100] for header, value in sample[0].items()}
    layout = Layout(
        text=own.get("text", ""),
        id=own.get("id", ""),
        language=own.get("language", ""),
        first=samples.get(own.get("text", ""), ""),
        candidates=samples,
    )
    return Table(
        raw.path,
        columns,
        rows,
        raw.edition,
        headers,
        raw.is_all_text,
        reading.keep_going,
        raw.medium,
        layout,
    )


def _posts(raw: RawTable, reading: ReadOptions) -> Iterator[RawRow]:
    if not reading.exports or (raw.headers and ENVELOPES.isdisjoint(raw.headers)):
        return raw.rows()
    text = reading.columns.get("text") or reading.usual.get("text", "")
    return (row._replace(values=post) for row in raw.rows() for post in posts_in(row.values, text))


def _completion(sample: Sequence[Values], reading: ReadOptions) -> Callable[[Values], Values]:
    """What adds the columns that an export, or a dotted path, has deeper down."""
    export = export_reader(sample) if reading.exports else None
    named = (*reading.columns.values(), *reading.usual.values(), *reading.where)
    paths = [name for name in named if "." in name]

    def completed(values: Values) -> Values:
        added = {**export(values)} if export else {}
        added |= {p: found for p in paths if (found := value_at(values, p)) is not None}
        return {**values, **added} if added else values

    return completed if export or paths else lambda values: values


def _fault(named: Mapping[str, object], single: Sequence[str]) -> str:
    for name in single:
        if (value := named.get(name)) is None or (type(value) is str and len(value) < 1000):
            continue  # nearly every cell
        if isinstance(value, list | dict):
            return f"{name!r} should be one value, found {listed([str(value)])}."
        if isinstance(value, str | bytes) and len(value) > MAX_CELL_CHARACTERS:
            return f"{name!r} has {len(value):,} characters, over {MAX_CELL_CHARACTERS:,}."
        if isinstance(value, bytes) and is_damaged(as_cell(value)):
            return NOT_TEXT
    return ""


def _check_text(raw: RawTable, headers: Mapping[str, str], sample: Sequence[Values]) -> None:
    """Ask where the header alone may have chosen the wrong column."""

    def cells(header: str) -> list[str]:
        return [cell for values in sample if (cell := as_cell(values.get(header)).strip())]

    chosen = [header for header, column in headers.items() if column == "text"]
    own = [cell for header in chosen for cell in cells(header)]
    if len(headers) > 1 and own and all(map(_NUMBER.fullmatch, own)):
        raise ExistError(
            f"{raw.path} has only numbers, such as {listed(own[:1])}, in the first rows of "
            f"{listed(chosen)}. Which of {listed(headers)} holds the posts? Say so with --column "
            "text=NAME."
        )
    rivals = [
        header
        for header, column in headers.items()
        if column in TEXT_HEADERS - {"text"} and any(" " in cell for cell in cells(header))
    ]
    if rivals and "text" not in map(plain, chosen):
        raise ExistError(
            f"{raw.path} has text in each of {listed([*chosen, *rivals])}. Which should be read? "
            "Choose with --column text=NAME."
        )
