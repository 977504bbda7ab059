"""The sampling frame: whether these answers are the posts that the samples were drawn from."""

from collections.abc import Sequence

from exist_ensemble.data.files.records import Record
from exist_ensemble.data.labels.draws import Draw
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.shares.collection import KEEP_COLUMNS, Collection, as_option, described
from exist_ensemble.shares.design import Checksum
from exist_ensemble.shares.gold import Gold, is_same_text

Stratum = tuple[tuple[str, ...] | None, ...]
"""A post's stratum in each draw, or None where it could not have been drawn.

Given how many fell in each, any such draws together are a simple random sample of each.
"""

_USE_THOSE = "Use the answers that the sample was drawn from, or draw one from these."


class _Frame:
    """One draw's: as many answered posts as it recorded, from the top. Others were added later."""

    def __init__(self, posts: Collection, draw: Draw) -> None:
        self.draw, self.ids, self.learnt = draw, Checksum(), Checksum()
        self._is_chosen = posts.chooser(draw.where)
        self._columns = [posts.column(name, "for the sample's strata") for name in draw.by]

    def add(self, id_: str, record: Record, is_learnt: bool) -> tuple[str, ...] | None:
        if self.draw.posts:
            if self.ids.count == self.draw.posts or not self._is_chosen(record):
                return None
            self.ids.add(id_)
            if is_learnt:
                self.learnt.add(id_)
        return tuple(record.cells[column].strip() for column in self._columns)


class Frames:
    """It is shown every row, and then checked."""

    def __init__(self, posts: Collection, gold: Gold, draws: Sequence[Draw]) -> None:
        self._posts, self._gold, self._frames = posts, gold, [_Frame(posts, d) for d in draws]
        headers = {draw.text for draw in draws} & {*posts.answers.table.headers}
        self._text = posts.column(min(headers), "") if headers else "text"
        self._found, self._chosen, self._outside = set[str](), Checksum(), 0
        self._rows, self._is_numbered = 0, True

    def add(self, id_: str, record: Record, is_answered: bool, is_chosen: bool) -> Stratum:
        self._rows += 1
        self._is_numbered = self._is_numbered and id_ == str(self._rows)
        if id_ in self._gold.rows:
            self._match(id_, record)
        if not (is_answered and self._frames):
            return ()
        is_learnt = self._posts.answers.learnt(record)
        stratum = tuple(frame.add(id_, record, is_learnt) for frame in self._frames)
        if is_chosen:
            self._chosen.add(id_)
            self._outside += stratum.count(None) == len(stratum)
        return stratum

    @property
    def is_drawn_after_learning(self) -> bool:
        """Whether the run had learnt all that it has before any post was drawn."""
        return all(f.draw.posts and f.draw.learnt == str(f.learnt) for f in self._frames)

    def located(self) -> list[Draw]:
        """The draws, where one from a smaller file takes on the choice of rows that finds it."""
        chosen = {"where": {name: tuple(values) for name, values in self._posts.where.items()}}
        return [
            frame.draw.model_copy(update=chosen)
            if str(frame.ids) != frame.draw.ids == str(self._chosen)
            else frame.draw
            for frame in self._frames
        ]

    def check(self) -> None:
        posts, gold = self._posts, self._gold
        if missing := [id_ for id_ in gold.rows if id_ not in self._found]:
            raise ExistError(
                f"{len(missing):,} of the labelled posts are not in {posts.path}: "
                f"{listed(missing, most=3)}.",
                "Use the answers that the sample was drawn from, and keep the ids as text.",
            )
        for draw in (frame.draw for frame in self._frames if frame.draw.ids != str(frame.ids)):
            raise ExistError(
                f"{gold.names} was drawn from {draw.posts:,} posts{described(draw.where)}, and "
                f"{posts.path} does not have those same posts, or has others among them.",
                _USE_THOSE,
            )
        if self._outside:
            draw = self._frames[0].draw
            raise ExistError(
                f"{gold.names} was drawn from {draw.posts:,} posts{described(draw.where)}, and "
                f"says nothing about {self._outside:,} others in {posts.path}.",
                "Draw a sample from those too, and give both as gold.",
                as_option("estimate only the posts that it was drawn from", draw.where),
            )
        is_sampled = any(frame.draw.way for frame in self._frames)
        if is_sampled and self._is_numbered and self._text not in posts.answers.table.columns:
            raise ExistError(
                f"{posts.path} has row numbers for ids and no texts, so nothing shows that its "
                f"posts are those of {gold.names}.",
                KEEP_COLUMNS,
            )

    def _match(self, id_: str, record: Record) -> None:
        if id_ in self._found:
            raise ExistError(
                f"{record.origin}: the id {listed([id_])} is used twice, so its label cannot be "
                "matched to a post.",
                "Give every row its own id.",
            )
        self._found.add(id_)
        if not is_same_text((row := self._gold.rows[id_]).text, text := record.cells[self._text]):
            raise ExistError(
                f"{row.origin}: the id {listed([id_])} has the text {listed([row.text])}, but at "
                f"{record.origin} it has {listed([text])}. The labels are for other posts, or the "
                "ids are row numbers and the rows have moved.",
                _USE_THOSE,
            )
