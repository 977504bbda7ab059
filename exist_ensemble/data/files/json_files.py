"""JSON Lines, and whole JSON documents."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any

from exist_ensemble.data.files.columns import AS_FOUND, TEXT_HEADERS, ReadOptions, plain
from exist_ensemble.data.files.editions import in_edition
from exist_ensemble.data.files.layout import Layout
from exist_ensemble.data.files.nested import ENVELOPES
from exist_ensemble.data.files.plan import RawRow, RawTable
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.reading import NOT_TEXT, TextLines, is_damaged

MAX_JSON_DEPTH = 100

_ASSIGNMENT = r"window\.YTD\.[\w.]+ *= *"  # with which a Twitter archive's files start
_DOCUMENT = re.compile(rf'{_ASSIGNMENT}\[|\[\s*\{{\s*"|\{{\s*\n\s*"')


def open_json(lines: TextLines, reading: ReadOptions) -> RawTable | None:
    """By its content, whatever its name. None for a file that is not JSON."""
    suffix, top = lines.file.suffix, [line for line in lines.head[:50] if line.strip()][:9]
    if not top:
        return None
    objects = sum(map(_is_object, top)) if len(top) > 1 or suffix != ".json" else 0
    is_lines = 2 * objects > len(top) or (objects and _is_object(top[0]))
    if not is_lines and (suffix == ".json" or _DOCUMENT.match("".join(top).lstrip())):
        return open_document(lines, reading)
    if not (is_lines or suffix in (".jsonl", ".ndjson")):
        return None
    head, rows = _lines(lines.head), lambda: _lines(lines)
    has_more = not lines.file.is_arriving
    return RawTable(lines.file.path, Layout("JSON Lines"), head, rows, has_later_keys=has_more)


def open_document(lines: TextLines, reading: ReadOptions = AS_FOUND) -> RawTable:
    path, text = lines.file.path, re.sub(rf"\A\s*{_ASSIGNMENT}", "", lines.text())
    try:
        whole = _parse(text)
    except ValueError as error:
        raise ExistError(f"{path} is not valid JSON: {error}.") from error
    except ExistError as error:
        raise ExistError(f"{path} {error}") from error
    whole = _rows_of(whole, reading) if isinstance(whole, dict) else whole
    if not (isinstance(whole, list) and all(isinstance(row, dict) for row in whole)):
        raise ExistError(f"{path} should hold a list of objects, or an object for each id.")
    objects, edition, medium = in_edition(path, whole)
    rows, layout = [*map(RawRow, count(1), objects)], Layout("EXIST's JSON" if edition else "JSON")
    return RawTable(path, layout, rows, rows.__iter__, edition=edition, medium=medium)


def _rows_of(whole: dict[str, Any], reading: ReadOptions) -> list[Any]:
    """Of a table by id, or as pandas writes one. Any other object is a row itself."""
    with suppress(KeyError, TypeError, ValueError):
        return [dict(zip(map(str, whole["columns"]), row, strict=True)) for row in whole["data"]]
    inner = [*whole.values()]
    if not (inner and all(isinstance(each, dict) for each in inner)):
        return [whole] if whole else []
    cells = [value for each in inner for value in each.values()]
    index = dict.fromkeys(key for each in inner for key in each)
    is_named = {*map(plain, whole)} & {"id", *TEXT_HEADERS} and TEXT_HEADERS.isdisjoint(
        map(plain, index)
    )
    is_indexed = reading.exports and all(map(str.isdecimal, index))
    if index and (
        is_indexed
        or (
            is_named
            and all(each.keys() == index.keys() for each in inner)
            and isinstance(cells[0], str | int)
        )
    ):
        return [{name: column.get(key) for name, column in whole.items()} for key in index]
    is_flat = not reading.exports or any(not isinstance(value, dict) for value in cells)
    is_alike = all(map(str.isdecimal, whole)) or (
        is_flat and all(e.keys() & inner[0] for e in inner)
    )
    is_asked = reading.columns.get("text", "").partition(".")[0] in whole
    is_by_id = is_alike and ENVELOPES.isdisjoint(whole) and not is_asked
    return [{"id": id_, **row} for id_, row in whole.items()] if is_by_id else [whole]


def _is_object(line: str) -> bool:
    with suppress(ValueError, RecursionError):
        return line.lstrip().startswith("{") and bool(json.loads(line))
    return False


def _lines(lines: Iterable[str]) -> Iterator[RawRow]:
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            row = RawRow(number, {**_parse(line)}, NOT_TEXT if is_damaged(line) else None)
        except (ValueError, TypeError):
            cause = f"expected one JSON object a line, found {listed([line])}."
            row = RawRow(number, {}, ExistError(cause))
        except ExistError as error:
            row = RawRow(number, {}, ExistError(f"it {error}"))
        yield row


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ExistError(f"has the key {listed([key])} twice. Remove one.")
    return values


_DECODER = json.JSONDecoder(object_pairs_hook=_distinct)


def _parse(text: str) -> Any:
    """Raises `ValueError` for text that is not JSON. An `ExistError` lacks its subject."""
    with suppress(RecursionError):
        level = [value := _DECODER.decode(text)]
        if text.count("{") + text.count("[") <= MAX_JSON_DEPTH:
            return value
        for _ in range(MAX_JSON_DEPTH + 1):
            nested = [each for each in level if isinstance(each, dict | list)]
            if not nested:
                return value
            level = [v for each in nested for v in (each.values() if type(each) is dict else each)]
    raise ExistError(f"is nested more than {MAX_JSON_DEPTH} levels deep. Flatten it.")
