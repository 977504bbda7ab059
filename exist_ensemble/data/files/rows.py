"""From the rows that any format gives to a table whose columns have the product's names."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from exist_ensemble.data.files.cells import MAX_CELL_CHARACTERS, Cells, as_cell
from exist_ensemble.data.files.columns import ReadOptions, plain
from exist_ensemble.data.files.layout import Layout
from exist_ensemble.data.files.plan import SAMPLE_ROWS, Plan, RawRow, RawTable, plan_of
from exist_ensemble.data.files.prose import Sample
from exist_ensemble.data.files.records import OnDisk, Record, Table
from exist_ensemble.errors import ExistError, Option, expected, listed
from exist_ensemble.reading import NOT_TEXT, is_damaged

POST_COLUMNS = ("text", "id", "language", "test_case")

_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d\d|\d{17,}\.0+")


def table_of(raw: RawTable, known: Collection[str], reading: ReadOptions) -> Table:
    """One that has no rows has no columns either, unless its format declares them."""
    head = [*islice(raw.head, SAMPLE_ROWS if raw.headers else None)]
    if not (raw.headers or any(row.values and not row.fault for row in head)):
        for row in head[:1]:
            Record(raw.path, row.line, Cells({})).rejected(row.fault or "it is empty.", False)
        return Table(raw.path, [], [])
    plan, sample = plan_of(raw, head, known, reading)
    headers = _headers(raw, head, plan, sample, known)
    own = {column: header for header, column in reversed(headers.items())}
    needs_text, skipped = "text" in known and "text" in own, dict[Path, int]()
    # An id that is only guessed at may be a thread's, or start anew in each chat.
    is_guess = "id" in own and (plan.lists or plain(own["id"]) not in ("id", "id_exist"))
    is_chosen = "id" in plan.reading.given({*map(plain, headers)})
    table = Table(
        raw.path,
        [*dict.fromkeys(headers.values())],
        OnDisk(_reader(raw, plan, known, needs_text, skipped)),
        raw.edition,
        headers,
        raw.is_all_text,
        reading.keep_going,
        raw.medium,
        _layout(raw, plan, sample, own),
        skipped,
        may_be_numbered=bool(needs_text and is_guess and not is_chosen),
    )
    ids = [
        as_cell(row.get(own.get("id", ""))).strip()
        for row in sample.rows
        if row.get(own.get("text", ""))
    ]
    return table.numbered() if table.may_be_numbered and len({"", *ids}) <= len(ids) else table


def _headers(
    raw: RawTable, head: list[RawRow], plan: Plan, sample: Sample, known: Collection[str]
) -> dict[str, str]:
    """Labels may start anywhere in JSON Lines. Posts to answer are not searched for more keys."""
    reading, headers = plan.reading, dict[str, str]()
    named = {plain(name): name for name in (*reading.columns.values(), *reading.where) if name}
    is_enough = {"text"} <= {*known} <= {*POST_COLUMNS} and {*named} <= {*map(plain, sample.keys)}
    rows = plan.posts(raw.rows() if raw.has_later_keys and not is_enough else head)
    for values in sample.rows if raw.headers else (row.values for row in rows if not row.fault):
        if not values.keys() <= headers.keys():
            headers |= dict(zip(values, reading.names(values), strict=True))
    for name in (named[key] for key in named.keys() - {*map(plain, headers)} if headers):
        if name == reading.columns.get("text"):
            raise sample.refusal(f"has no {sample.whole(name)!r} column.")
        raise ExistError(f"{raw.path} has no {name!r} column.", expected(name, headers))
    return headers


def _layout(raw: RawTable, plan: Plan, sample: Sample, own: Mapping[str, str]) -> Layout:
    text, id_, language = (own.get(role, "") for role in POST_COLUMNS[:3])
    texts = (as_cell(plan.mended(row, text)[text]) for row in sample.rows if text in row)
    warnings = [*raw.layout.warnings]
    if unread := sample.lists_of_posts() * (not plan.export and "text" not in plan.reading.columns):
        warnings.append(f"The texts at {listed(map(sample.whole, unread))} are not read.")
    for rounded in [*filter(_ROUNDED.fullmatch, sample.cells.get(id_, ()))][:1]:
        warnings.append(
            f"Ids such as {rounded} were rounded by a spreadsheet or a script, and no longer name "
            "their posts. Export them again as text."
        )
    return replace(
        raw.layout,
        format=raw.layout.format + (f" from {plan.export.name}" if plan.export else ""),
        text=sample.whole(text),
        title=sample.whole(plan.title),
        id=sample.whole(id_),
        language=sample.whole(language),
        first=next(filter(None, texts), "")[:100],
        candidates=sample.candidates(text),
        warnings=tuple(warnings),
    )


def _reader(
    raw: RawTable, plan: Plan, known: Collection[str], needs_text: bool, skipped: dict[Path, int]
) -> Callable[[], Iterator[Record]]:
    path, rows, reading = raw.path, raw.rows, plan.reading
    single = [name for name in POST_COLUMNS if name in known]

    @lru_cache(1024)
    def names(keys: tuple[str, ...]) -> tuple[list[str], str, ExistError | None]:
        """And the text's key, and any fault. Rows may spell a key differently."""
        found = reading.names(keys)
        if needs_text and "text" not in found:
            return found, "", ExistError(f"expected a 'text', found {listed(keys)}.")
        for role in (role for role in known if found.count(role) > 1):
            twins = listed(key for key, name in zip(keys, found, strict=True) if name == role)
            choice = Option("choose", "column", f"{role}=NAME")
            return found, "", ExistError(f"{twins} name one column.", option=choice)
        return found, keys[found.index("text")] if needs_text else "", None

    def records() -> Iterator[Record]:
        others = 0
        for line, given, fault, passed_over in plan.posts(rows()):
            columns, key, wrong_keys = names(tuple(given))
            if plan.has_notices and needs_text and not fault and "text" not in columns:
                others += 1
                continue
            given = plan.mended(given, key) if key and reading.exports else given
            named = dict(zip(columns, given.values(), strict=True))
            record = Record(path, line, Cells(named), given, "", passed_over)
            fault = fault or wrong_keys or _fault(named, single)
            yield record.rejected(fault, reading.keep_going) if fault else record
        skipped[path] = others

    return records


def _fault(named: Mapping[str, object], single: Sequence[str]) -> ExistError | None:
    for name in single:
        if (value := named.get(name)) is None or (type(value) is str and len(value) < 1000):
            continue  # nearly every cell
        if isinstance(value, list | dict):
            return ExistError(f"{name!r} should be one value, found {listed([str(value)])}.")
        if isinstance(value, str | bytes) and (size := len(value)) > MAX_CELL_CHARACTERS:
            return ExistError(f"{name!r} has {size:,} characters, over {MAX_CELL_CHARACTERS:,}.")
        if isinstance(value, bytes) and is_damaged(as_cell(value)):
            return NOT_TEXT
    return None
