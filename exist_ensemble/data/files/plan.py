"""How the rows that any format gives become posts, as the first of them decide."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from exist_ensemble.data.files.cells import MAX_CELL_CHARACTERS, as_cell
from exist_ensemble.data.files.columns import TEXT_HEADERS, ReadOptions, plain
from exist_ensemble.data.files.exports import Export, export_of
from exist_ensemble.data.files.layout import Layout
from exist_ensemble.data.files.nested import ENVELOPES, NESTING, Values, posts_in, value_at
from exist_ensemble.data.files.prose import Sample
from exist_ensemble.data.files.repairs import Markup, markup_of, repaired, ungarbled
from exist_ensemble.errors import ExistError

SAMPLE_ROWS = 200


class RawRow(NamedTuple):
    line: int
    values: Values
    """Under the file's own headers."""
    fault: ExistError | None = None
    passed_over: int = 0


@dataclass(frozen=True)
class RawTable:
    path: Path
    layout: Layout
    """As far as the format decides it."""
    head: Iterable[RawRow]
    """The rows that can be had without reading on."""
    rows: Callable[[], Iterator[RawRow]]
    headers: Sequence[str] = ()
    """Empty where each row may have keys of its own."""
    is_all_text: bool = False
    has_later_keys: bool = False
    """Whether rows beyond the head may have other keys, and can be searched for them."""
    has_notices: bool = False
    """Whether an entry with no text is something other than a post, and not a fault."""
    edition: int | None = None
    medium: str = ""


@dataclass(frozen=True)
class Plan:
    reading: ReadOptions
    is_nested: bool = False
    lists: str = ""
    has_notices: bool = False
    export: Export | None = None
    title: str = ""
    body: str = ""
    markup: Markup = ""
    garbled: Sequence[str] = ()
    """The columns whose accents need repair, beside the text."""

    def posts(self, rows: Iterable[RawRow]) -> Iterable[RawRow]:
        """With the columns that an export, or a dotted path, has deeper down."""
        reading, export = self.reading, self.export
        named = (*reading.columns.values(), *reading.usual.values(), *reading.where)
        paths = [name for name in named if "." in name]
        text = reading.columns.get("text") or reading.usual.get("text", "")

        def completed() -> Iterator[RawRow]:
            for row in rows:
                is_opened = self.is_nested and not row.fault
                is_opened = is_opened and bool(self.lists or not NESTING.isdisjoint(row.values))
                if not (is_opened or export or paths or self.title):
                    yield row
                    continue
                for post in posts_in(row.values, self.lists, text) if is_opened else [row.values]:
                    added = export.added(post) if export else {}
                    values = {} if added is None else {**post, **added}
                    values |= {p: v for p in paths if (v := value_at(values, p)) is not None}
                    if self.title and values.get(self.title):
                        values.setdefault(self.body, "")
                    yield RawRow(row.line, values, row.fault, row.passed_over)

        return completed() if self.is_nested or export or paths else rows

    def mended(self, values: Values, key: str) -> Values:
        """With the whole post, and no wrapping, under its text's `key`."""
        text = own = values[key]
        if type(text) is str and len(text) <= MAX_CELL_CHARACTERS:
            text = repaired(text, self.markup)
        if self.title and (title := repaired(as_cell(values.get(self.title)).strip())):
            body = as_cell(text)
            text = body if body.startswith(title) else f"{title}\n\n{body}".strip()
        if text is own and not self.garbled:
            return values
        others = {k: ungarbled(v) for k in self.garbled if isinstance(v := values.get(k), str)}
        return {**values, **others, key: text}


def plan_of(
    raw: RawTable, head: list[RawRow], known: Collection[str], reading: ReadOptions, lists: str = ""
) -> tuple[Plan, Sample]:
    """And the first posts. It looks in the `lists`, or else in any that the user names."""

    def sampled(plan: Plan) -> list[Values]:
        sound = (row.values for row in plan.posts(head) if row.values and not row.fault)
        return [*islice(sound, SAMPLE_ROWS)] or [dict.fromkeys(raw.headers)]

    lists = lists or _named_lists(raw, head, reading)
    is_flat = raw.edition or raw.is_all_text or (raw.headers and ENVELOPES.isdisjoint(raw.headers))
    plan = Plan(reading.within(lists), bool(lists) or (reading.exports and not is_flat), lists)
    rows = sampled(plan)
    is_page = plan.is_nested and any(row.values and row.values != rows[0] for row in head[:1])
    export = export_of(rows) if reading.exports and not raw.edition else None
    plan = replace(
        plan,
        reading=plan.reading.by_name([*dict.fromkeys(key for row in rows for key in row)]),
        has_notices=bool(raw.has_notices or lists or export or is_page),
        export=export,
    )
    rows = sampled(plan) if export else rows
    # These have much beside their posts, such as a quoted one or a meme's sensor readings.
    is_settled = "text" not in known or raw.edition or raw.has_notices
    is_settled = bool(
        is_settled or ((export or not reading.exports) and any("text" in r for r in rows))
    )
    sample = Sample(raw.path, rows[: SAMPLE_ROWS if "text" in known else 1], lists, not is_settled)
    if not (is_settled or "text" in plan.reading.given({*map(plain, sample.keys)})):
        if (text := sample.text(known, plan.reading)).endswith("[]"):
            return plan_of(raw, head, known, reading, sample.whole(text))
        first = dict(zip(rows[0], plan.reading.names(rows[0]), strict=True))
        others = [key for key, name in first.items() if (name == "text") != (key == text)]
        if plain(text) not in TEXT_HEADERS or (others and text in first):
            plan = replace(plan, reading=plan.reading.with_column("text", text))
        if text not in sample.keys:
            plan = replace(plan, has_notices=True)
            sample = Sample(raw.path, sampled(plan), lists)
        elif reading.exports and text != sample.title:
            plan = replace(plan, title=sample.title, body=text)
    names = zip(sample.keys, plan.reading.names(sample.keys), strict=True)
    texts = [cell for key, name in names if name == "text" for cell in sample.cells.get(key, ())]
    garbled = [k for k in sample.keys if any(ungarbled(c) != c for c in sample.cells.get(k, ()))]
    markup = (export and export.markup) or markup_of(texts)
    garbled = [key for key in garbled if plan.reading.names([key]) != ["text"]]
    return replace(plan, markup=markup, garbled=garbled), sample


def _named_lists(raw: RawTable, head: list[RawRow], reading: ReadOptions) -> str:
    """`messages[]` for `messages[].text`. A run's usual path counts only where it leads."""
    path = reading.columns.get("text") or reading.usual.get("text", "")
    if "[]" not in path or path in raw.headers:
        return ""
    lists = path[: path.rindex("[]") + 2]
    return lists if any(post for row in head for post in posts_in(row.values, lists)) else ""
