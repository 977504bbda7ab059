"""Which column holds the posts, by its name and by what the first rows have in it."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import AS_FOUND, TEXT_HEADERS, ReadOptions, plain
from exist_ensemble.data.files.layout import ColumnError
from exist_ensemble.data.files.nested import Values, cells_by_path, objects
from exist_ensemble.errors import listed

_TITLES = ("title", "título", "titulo", "headline")
_WORD = re.compile(r"(?<!\S)[^\w\s]*+[^\W\d_]++(?:['\u2019]\w+)?[^\w\s]*+(?!\S)")
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_CODE = re.compile(r".*\d.*|https?://.*|true|false", re.IGNORECASE)


def is_prose(cell: str) -> bool:
    """Three words, in a cell that is not a name, a place or a date."""
    words = _WORD.findall(cell[:300])
    return len(words) > 2 and (not cell.istitle() or cell.endswith((".", "!", "?")))


def holds_prose(cells: Sequence[str]) -> bool:
    return 3 * sum(map(is_prose, cells)) > len(cells)


class Sample:
    """The first rows of a table, or of a list within it at the path `lists`."""

    def __init__(
        self, path: Path, rows: Sequence[Values], lists: str, is_deep: bool = True
    ) -> None:
        self.path, self.rows, self.lists = path, rows, lists
        self.cells = cells_by_path(rows, is_deep)
        self.keys = [*dict.fromkeys(key for row in rows for key in row)]
        self.prose = [name for name, cells in self.cells.items() if holds_prose(cells)]
        titles = (name for name in self.keys if plain(name) in _TITLES)
        self.title = next((n for n in titles if self._has_words(n) and self._varies(n, 0.8)), "")
        """The posts' own. One that many rows share is a video's or a thread's."""

    def candidates(self, *first: str) -> dict[str, str]:
        def rank(name: str) -> tuple[object, ...]:
            cells = {*self.cells[name]}
            is_words = not all(map(_CODE.fullmatch, cells)) or self._has_words(name)
            return name in first, name in self.prose, is_words, sum(map(len, cells))

        names = sorted(self.cells, key=rank, reverse=True)
        names = [n for n in names if n in first or AS_FOUND.names([n])[0] not in ("id", "language")]
        names = [name for name in names if name in first or self._has_words(name)] or names
        return {self.whole(name): self.cells[name][0][:100] for name in names[:8]}

    def whole(self, name: str) -> str:
        return f"{self.lists}.{name}" if self.lists and name else name

    def refusal(self, cause: str, *likely: str) -> ColumnError:
        return ColumnError.among(f"{self.path} {cause}", self.candidates(*likely))

    def lists_of_posts(self) -> list[str]:
        return [name for name in self.prose if "[]" in name and _is_named(name)]

    def text(self, known: Collection[str], reading: ReadOptions) -> str:
        """A header or a dotted path, or else a path that ends in `[]`: the list to look in."""
        roles = dict(zip(self.keys, reading.names(self.keys), strict=True))
        named = [key for key in self.keys if roles[key] == "text" and not self._is_envelope(key)]
        own = [cell for key in named for cell in self.cells.get(key, ())]
        # Such as ids, dates or kinds of post.
        is_unfit = all(map(_CODE.fullmatch, own)) or len(own) >= 2 * len({*own})
        worded = [key for key in named if self._has_words(key)]
        if worded and not (is_unfit and {*worded}.isdisjoint(self.prose)):
            rivals = [key for key in self.keys if self._rivals(key, worded[0])]
            rivals += self.lists_of_posts() if len(self.rows) == 1 and not self.lists else []
            return self._only([worded[0], *rivals])
        free = [
            n for n in self.cells if roles.get(n) not in known and n.split("[]")[0] not in named
        ]
        alike = [name for name in free if _is_named(name) and self._has_words(name)]
        alike = [name for name in alike if name in (*roles, *self.prose) or "[]" in name]
        others = alike or [name for name in free if name in self.prose and name != self.title]
        if named and (not others or (len(own) < 3 and not is_unfit)):
            if own and len(self.keys) > 1 and all(map(_NUMBER.fullmatch, own)):
                raise self.refusal(f"has only numbers in the first rows of {listed(named)}.")
            return self._only(worded or [key for key in named if key in self.rows[0]] or named[:1])
        is_replaced = is_unfit and ({*others} <= {*roles} if own else bool(alike))
        if named and not is_replaced:
            return self._only([*others, *named])
        others = others or [self.title] * bool(self.title) or [*filter(_is_named, free)]
        if not (others and (_is_named(others[0]) or self._varies(others[0], 0.5))):
            raise self.refusal(f"has no 'text' column; its columns are {listed(self.keys)}.")
        lists = {"".join(name.partition("[]")[:2]) for name in others}
        return lists.pop() if len(lists) == 1 else self._only(others)

    def _only(self, names: Sequence[str]) -> str:
        if len(names) > 1:
            shown = listed(map(self.whole, names))
            raise self.refusal(f"may have its posts in any of {shown}.", *names)
        return names[0]

    def _has_words(self, name: str) -> bool:
        return any(" " in cell for cell in self.cells.get(name, ()))

    def _varies(self, name: str, share: float) -> bool:
        return len({*self.cells[name]}) > share * len(self.cells[name])

    def _is_envelope(self, key: str) -> bool:
        """It holds an object, or a lone row's list of several posts."""
        value, is_alone = self.rows[0].get(key), len(self.rows) == 1
        is_list = isinstance(value, list) and is_alone and (len(value) > 1 or bool(objects(value)))
        return key not in self.cells and (is_list or isinstance(value, dict))

    def _rivals(self, key: str, chosen: str) -> bool:
        """Whether it is named as posts are, and many rows have other words in it."""
        if plain(key) not in TEXT_HEADERS or not self._has_words(key):
            return False
        pairs = ((as_cell(r.get(key)), as_cell(r[chosen])) for r in self.rows if chosen in r)
        return 3 * sum(" " in other and other != own for other, own in pairs) >= len(self.rows)


def _is_named(path: str) -> bool:
    return plain(path.rpartition(".")[2].removesuffix("[]")) in TEXT_HEADERS
