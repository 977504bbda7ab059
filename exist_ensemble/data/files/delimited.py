"""CSV and TSV files, R's tables, and files of one text a line."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

from exist_ensemble.data.files.cells import MAX_CELL_CHARACTERS, without_guard
from exist_ensemble.data.files.columns import ReadOptions, plain
from exist_ensemble.data.files.grid import (
    HEAD_ROWS,
    Header,
    Line,
    find_header,
    rows_under,
    table_under,
)
from exist_ensemble.data.files.layout import Layout
from exist_ensemble.data.files.plan import RawTable
from exist_ensemble.errors import ExistError, Option
from exist_ensemble.reading import MAX_ROW_CHARACTERS, NOT_TEXT, TextLines, is_damaged, oversized

_NONE = "\ud800"  # the separator of a lone column: no decoded line has it
_FORMATS = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}
_FORMATS |= {" ": "R's table", _NONE: "One column"}
_QUOTED_HEADER = re.compile(r'"[^"\r\n]*"(?:(?:[\t,;| ]"[^"\r\n]*")+\r?\n|\r?\n")')
_NO_QUOTES = Option("read quotes as part of the texts", "no-quotes")
_EITHER = replace(_NO_QUOTES, value="(or --quotes, if they enclose cells)")


@dataclass(frozen=True)
class _Dialect:
    path: Path
    delimiter: str
    quotes: bool | None = None
    has_backslashes: bool = False
    """Before the quotes within a text, as R writes them."""

    def rows(self, lines: Iterable[str], width: int = 0) -> Iterator[Line]:
        """A row that fails costs one line: those that its open quote took in are read again."""
        rest = (s.replace('\\"', '""') for s in lines) if self.has_backslashes else iter(lines)
        taken, again, delimiter, size = list[str](), deque[str](), self.delimiter, 0

        def take() -> Iterator[str]:
            nonlocal size
            while line := again.popleft() if again else next(rest, ""):
                if (size := size + len(line) if taken else len(line)) > MAX_ROW_CHARACTERS:
                    raise oversized(self.path, number)
                taken.append(line)
                yield line

        # Scripts often join cells with tabs and quote nothing, and a text may start with a quote.
        may_be_unquoted, number, reader = self.quotes is None and delimiter in "\t" + _NONE, 1, None
        quoting: Any = csv.QUOTE_NONE if self.quotes is False else csv.QUOTE_MINIMAL
        while True:
            reader = reader or csv.reader(take(), delimiter=delimiter, quoting=quoting, strict=True)
            try:
                cells, fault = next(reader), None
            except StopIteration:
                return
            except csv.Error as error:
                cells, fault, reader = [], _cause(error), None
            if fault or len(taken) > 1:
                are_rows = [each.count(delimiter) == width - 1 for each in taken if each.strip()]
                is_row = may_be_unquoted and are_rows[:1] == [True]
                if not fault and is_row and width > 1 and all(are_rows) and len(cells) == width:
                    cause = (
                        f"a quote here closes on a later line, so {len(are_rows)} rows may be one."
                    )
                    fault = ExistError(cause, option=_EITHER)
                elif is_row and len(cells) != width and len(taken[0]) <= MAX_CELL_CHARACTERS:
                    cells, fault = [], None
                if fault or not cells:
                    cells = taken[0].rstrip("\r\n").split(delimiter)
                    again.extendleft(reversed(taken[1:]))
                    del taken[1:]
            if len(cells) > MAX_CELL_CHARACTERS:  # which no one text can seem to be
                raise oversized(self.path, number)
            if '="' in (whole := "".join(taken)):  # which makes Excel keep every digit
                cells = [re.sub(r'\A="(-?\d+)"\Z', r"\1", cell) for cell in cells]
            yield number, cells, fault or (NOT_TEXT if is_damaged(whole) else None)
            number += len(taken)
            taken.clear()


class _Shape(NamedTuple):
    dialect: _Dialect
    header: Header
    is_regular: bool
    """Whether rows follow that fill the header's width."""


def open_delimited(lines: TextLines, known: Collection[str], reading: ReadOptions) -> RawTable:
    path, suffix = lines.file.path, lines.file.suffix
    if "".join(lines.head[:20])[:1000].count("\0") > 1:  # one may be a post's own
        raise ExistError(f"{path} is not a text table.", "Save it as xlsx, or as CSV in UTF-8.")
    if not any(map(str.strip, islice(lines, len(lines.head)))):
        return RawTable(path, Layout(), (), lambda: iter(()))
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    dialect, header, is_regular = _shape(lines, known, reading)
    may_be_texts = suffix == ".txt" and "text" in known and "text" not in reading.columns
    if may_be_texts and not _heads_a_table(header, dialect, is_regular):
        head, rows = _texts(lines.head), lambda: rows_under(["text"], _texts(lines), 1)
        layout = Layout("One text a line")
        return RawTable(path, layout, rows_under(["text"], head, 1), rows, ["text"], True)
    # Only we write these two first and the text later, and only we put ' before a formula.
    is_ours = header.cells[:2] == ["id", "language"] and reading.names(header.cells[2:3]) != [
        "text"
    ]

    def below(source: Iterable[str]) -> Iterator[Line]:
        rows = dropwhile(lambda row: row[0] <= header.line, dialect.rows(source, len(header.cells)))
        return ((n, [*map(without_guard, c)], f) for n, c, f in rows) if is_ours else rows

    both = below(lines.head), lambda: below(lines)
    table = table_under(path, _FORMATS[dialect.delimiter], header, both, known, reading)
    return replace(table, is_all_text=True)


def open_fixed(lines: TextLines, columns: Sequence[str]) -> RawTable:
    """A tab-separated file with no header, whose columns its format fixes."""
    path, width = lines.file.path, len(columns)
    rows = [*rows_under(columns, _Dialect(path, "\t").rows(lines, width), width)]
    return RawTable(path, Layout("TSV"), rows, rows.__iter__, columns)


def _shape(lines: TextLines, known: Collection[str], reading: ReadOptions) -> _Shape:
    """The separator that gives a header with rows under it. A lone column has none."""
    top, path = "".join(lines.head[:HEAD_ROWS]), lines.file.path
    lone = _Dialect(path, _NONE, reading.quotes)
    alone = find_header([*islice(lone.rows(lines.head), HEAD_ROWS)], known, reading)
    is_quoted = reading.header and bool(_QUOTED_HEADER.match(top))
    quotes = True if is_quoted and reading.quotes is None else reading.quotes
    has_backslashes = is_quoted and bool(re.search(r'\\"[^"\t,;|\r\n]', top))
    spaces = " " * bool(is_quoted and re.match(r'"[^"]*"( "|\s+"[^"]*" )', top))
    shapes, is_by_place = (
        [],
        any(name.isdecimal() and int(name) > 1 for name in reading.columns.values()),
    )
    for delimiter in dict.fromkeys("," * (lines.file.suffix == ".csv") + "\t,;|" + spaces):
        dialect = _Dialect(path, delimiter, quotes, has_backslashes)
        head = [*islice(dialect.rows(lines.head), HEAD_ROWS)] if delimiter in top else []
        is_closed = not re.search(rf"[^\s{delimiter}][{delimiter}]+\r?\n", top)
        if reading.header and is_closed and _has_row_names(head, is_quoted, delimiter):
            head[0] = head[0][0], ["", *head[0][1]], None
            dialect = replace(dialect, has_backslashes=is_quoted)
        header = find_header(head, known, reading, least=2)
        rows = [cells for line, cells, _ in head if line > header.line and any(cells)]
        if _has_trailing_separators(rows, len(header.cells)):
            header = header._replace(cells=[*header.cells, *rows[0][len(header.cells) :]])
        is_likely = header.score > 0 or bool(header.roles)
        width = len(header.cells)
        alike = sum(len(row) == width or (is_likely and len(row) > width) for row in rows)
        is_regular = alike >= (0.8 if reading.header else 0.51) * max(len(rows), 1)
        own = next((cells for line, cells, _ in head if line >= header.line and cells[1:]), [])
        has_spaces = any(cell.startswith(" ") for cell in own[1:])
        is_sentence = has_spaces and len(header.roles) <= len(alone.roles)
        if alone.roles:
            is_table = is_regular and (is_likely or not reading.header)
        else:
            is_table = is_regular or is_likely or header.line == 1
        if width > 1 and is_table and not (is_sentence and not is_by_place):
            rank = is_regular and is_likely, len(header.roles), is_regular, header.score
            shapes.append((rank, _Shape(dialect, header, is_regular)))
    return max(shapes, key=lambda each: each[0])[1] if shapes else _Shape(lone, alone, False)


def _has_row_names(head: Sequence[Line], is_quoted: bool, delimiter: str) -> bool:
    """R starts each row with its name or number, and gives that column no header."""
    header, *rows = [cells for _, cells, fault in head if "".join(cells).strip() and not fault] or [
        []
    ]
    if not (rows and all(len(row) == len(header) + 1 for row in rows)):
        return False
    names = [row[0] for row in rows]
    if is_quoted and header[1:]:
        return len({*names}) == len(names)
    is_cut = plain(header[0]) == "id" and any(" " in row[1] for row in rows)
    is_likely = is_quoted or (delimiter == "\t" and len(rows) > 1 and not is_cut)
    return is_likely and len({*filter(str.isdecimal, names)}) == len(names)


def _has_trailing_separators(rows: Sequence[list[str]], width: int) -> bool:
    """Some programs end every row with one. A text that is cut at its comma leaves a space."""
    is_empty = not any(any(row[width:]) or any(c.startswith(" ") for c in row) for row in rows)
    return len(rows) > 1 and len({*map(len, rows)}) == 1 and is_empty


def _heads_a_table(header: Header, dialect: _Dialect, is_regular: bool) -> bool:
    """In a file of one text a line, an early text may well be a word such as "comment"."""
    is_plain = bool({"text", "post"} & {*map(plain, header.cells)}) and not header.has_rows_above
    if not header.line or dialect.delimiter == _NONE:
        return header.line > 0 and (is_plain or (header.line == 1 and "text" in header.roles))
    if "text" in header.roles:
        return is_plain or is_regular or len(header.roles) > 1
    return is_regular and header.score > 0 and (dialect.delimiter in "\t " or bool(header.roles))


def _texts(lines: Iterable[str]) -> Iterator[Line]:
    for line, text in enumerate(lines, start=1):
        cells = [text.rstrip("\r\n")] if text.strip() else []
        yield line, cells, NOT_TEXT if is_damaged(text) else None


def _cause(error: csv.Error) -> ExistError:
    if "field limit" in str(error):
        return ExistError(
            f"a cell is over {MAX_CELL_CHARACTERS:,} characters long, or its quote is not closed."
        )
    return ExistError(
        "a cell opens with a quote that does not close at its end.",
        'A quoted text looks like "She said ""no"" twice".',
        _NO_QUOTES,
    )
