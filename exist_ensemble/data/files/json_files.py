"""JSON Lines, and whole JSON documents."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from exist_ensemble.data.editions import in_edition
from exist_ensemble.data.files.exports import ENVELOPES
from exist_ensemble.data.files.rows import RawRow, RawTable
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.reading import NOT_TEXT, InputFile, is_damaged

MAX_JSON_DEPTH = 100

_ASSIGNMENT = r"window\.YTD\.[\w.]+ *= *"  # with which a Twitter archive's files start
_DOCUMENT = re.compile(rf'{_ASSIGNMENT}\[|\[\s*\{{\s*"|\{{\s*\n\s*"')


def open_json(file: InputFile) -> RawTable | None:
    """By its content, whatever its name. None for a file that is not JSON."""
    top = [line for line in islice(file.lines(), 50) if line.strip()][:9]
    if not top:
        return None
    objects = sum(map(_is_object, top)) if len(top) > 1 or file.suffix != ".json" else 0
    is_lines = 2 * objects > len(top) or (objects and _is_object(top[0]))
    if not is_lines and (file.suffix == ".json" or _DOCUMENT.match("".join(top).lstrip())):
        return open_document(file)
    if is_lines or file.suffix in (".jsonl", ".ndjson"):
        return RawTable(file.path, lambda: _lines(file))
    return None


def _is_object(line: str) -> bool:
    with suppress(ValueError, RecursionError):
        return line.lstrip().startswith("{") and bool(json.loads(line))
    return False


def _lines(file: InputFile) -> Iterator[RawRow]:
    for number, line in enumerate(file.lines(), start=1):
        if not line.strip():
            continue
        try:
            row = RawRow(number, {**_parse(line)}, NOT_TEXT * is_damaged(line))
        except (ValueError, TypeError):
            row = RawRow(number, {}, f"expected one JSON object a line, found {listed([line])}.")
        except ExistError as error:
            row = RawRow(number, {}, f"it {error}")
        yield row


def open_document(file: InputFile) -> RawTable:
    text = re.sub(rf"\A\s*{_ASSIGNMENT}", "", file.text())
    try:
        whole = _parse(text)
    except ValueError as error:
        raise ExistError(f"{file.path} is not valid JSON: {error}.") from error
    except ExistError as error:
        raise ExistError(f"{file.path} {error}") from error
    if isinstance(whole, dict):
        is_by_id = ENVELOPES.isdisjoint(whole) and all(isinstance(v, dict) for v in whole.values())
        whole = [{"id": id_, **row} for id_, row in whole.items()] if is_by_id else [whole]
    if not (isinstance(whole, list) and all(isinstance(row, dict) for row in whole)):
        raise ExistError(f"{file.path} should hold a list of objects, or an object for each id.")
    rows, edition, medium = in_edition(file.path, whole)
    return RawTable(
        file.path,
        lambda: (RawRow(*each) for each in enumerate(rows, start=1)),
        edition=edition,
        medium=medium,
    )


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
