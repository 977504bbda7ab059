"""What each meme's picture shows, which members read after its text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from exist_ensemble.data.files.cells import without_guard
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.table import read_table
from exist_ensemble.data.posts import Post, content_hash, plain_id
from exist_ensemble.data.splits.labelled import Labelled
from exist_ensemble.data.text.normalise import wording
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe

DESCRIPTION = "description"
UNDESCRIBED = "answered by text alone, although the run learnt from descriptions too"

_FIX = "Write them with `ask describe`, to a file or folder that extra.descriptions names."


@dataclass(frozen=True)
class _Entry:
    description: str
    wording: str | None
    """Of the post's own text, where the table has it."""


@dataclass(frozen=True)
class Descriptions:
    """By id. The files are read when a post first needs them."""

    files: Sequence[str]

    @cached_property
    def _by_id(self) -> dict[str, _Entry]:
        by_id = dict[str, _Entry]()
        for file in self.files:
            try:
                table = read_table(file, ("id", DESCRIPTION), ReadOptions(exports=False))
            except ExistError as error:
                raise ExistError(f"The descriptions cannot be read: {error.cause}", _FIX) from error
            for column in (name for name in ("id", DESCRIPTION) if name not in table.columns):
                raise ExistError(f"{file} has no {column!r} among {listed(table.columns)}.", _FIX)
            for id_, record in table.identified():
                words = wording(record.cells["text"]) if "text" in table.columns else None
                entry = _Entry(without_guard(record.cells[DESCRIPTION].strip()), words)
                if by_id.setdefault(plain_id(id_), entry) != entry:
                    raise ExistError(
                        f"{record.origin}: the id {listed([id_])} has another description already.",
                        "Keep one, and give every post its own id across the files.",
                    )
        return by_id

    def of(self, id_: str, text: str) -> str:
        """Empty for a picture that was left undescribed. A post without a row is a mistake."""
        entry = self._by_id.get(plain_id(id_))
        if entry is None or entry.wording not in (None, wording(text)):
            raise ExistError(
                f"The members read each post with its description, but {listed(self.files)} has "
                f"{'that of another text' if entry else 'none'} for the id {listed([id_])}.",
                _FIX,
            )
        return entry.description

    def sha256(self) -> str:
        return content_hash({id_: entry.description for id_, entry in self._by_id.items()})

    def of_post(self, post: Post) -> str:
        return self.of(post.id, post.text) if post.has_id and not post.fault else ""


def with_description(text: str, description: str) -> str:
    return f"{text}\n{description}" if description else text


def with_descriptions(data: Labelled, recipe: Recipe) -> Labelled:
    """The rows of `extra.files` get none, since their ids may be those of other posts."""
    if not recipe.extra.descriptions:
        return data
    if data.table:
        data.table.require("id", " extra.descriptions finds a post's description by its id.")
    descriptions = Descriptions(recipe.extra.descriptions)
    found = [descriptions.of(row.id, row.written) for row in data.own]
    if empty := found.count(""):
        log.warning(f"{empty:,} of {len(found):,} posts have an empty description.")
    own = [replace(row, description=each) for row, each in zip(data.own, found, strict=True)]
    return replace(data, own=own, sha256=content_hash(data.sha256, found))
