"""Which of a file's columns is which, and which of its rows are wanted."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from exist_ensemble.errors import ExistError, Option
from exist_ensemble.recipe import Recipe
from exist_ensemble.tasks import FINEGRAINED

# Beside a column with the usual name, or with a name from an earlier group, they are just columns.
_STAND_INS = {
    "text": (
        {"post"},
        {"tweet", "texto", "full_text", "tweet_text", "post_text", "comment_text"}
        | {"commenttext", "comment_body", "comment_message", "reply_text", "message_text"},
        {"content", "body", "comment", "message", "sentence"}
        | {"contenido", "comentario", "mensaje"},
    ),
    "id": ({"id_exist"}, {"comment_id"}, {"tweet_id"}, {"post_id"}),
    "language": ({"lang"}, {"idioma"}),
    "test_case": ({"text_case"},),  # in the 2022 test file
    FINEGRAINED: ({"labels"},),
}
TEXT_HEADERS = {"text"}.union(*_STAND_INS["text"])


@dataclass(frozen=True)
class ReadOptions:
    """What a user says about a file."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The header, dotted path or position of the `text`, `id`, `language` or a task.

    An empty one means there is none.
    """
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Only the rows that have one of these values under each of these headers are read."""
    usual: Mapping[str, str] = field(default_factory=dict)
    """As `columns`, for the files that have these headers."""
    label_map: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each task, the label that each of the file's own values stands for."""
    header: bool = True
    """Without one, the columns are named by their positions."""
    quotes: bool | None = None
    """Whether a delimited file's quotes enclose cells. By default they do where that is clear."""
    keep_going: bool = False
    """Whether a faulty row is passed on with its fault, and not refused."""
    exports: bool = True
    """False for a file of answers, in which an export's keys are only kept columns."""
    annotators: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The labels are those of the annotators who have one of these values for each trait."""

    @classmethod
    def of_training(cls, recipe: Recipe) -> "ReadOptions":
        """A position, or no column at all, cannot be looked for as a usual header is."""
        fixed = {role: n for role, n in recipe.columns.items() if not n or n.isdecimal()}
        reading = cls(fixed, recipe.where, header=recipe.header, quotes=recipe.quotes)
        reading = replace(reading, annotators=recipe.annotators)
        return reading.under(recipe.columns, recipe.label_map)

    @classmethod
    def beside_training(cls, recipe: Recipe) -> "ReadOptions":
        """For its other labelled files."""
        return cls(usual=recipe.columns, label_map=recipe.label_map)

    def under(
        self, usual: Mapping[str, str], label_map: Mapping[str, Mapping[str, str]]
    ) -> "ReadOptions":
        """With a recipe's headers and label map, for wherever it says nothing itself."""
        usual, label_map = {**usual, **self.usual}, {**label_map, **self.label_map}
        return replace(self, usual=usual, label_map=label_map)

    def names(self, header: Iterable[str]) -> list[str]:
        """The header in the product's own words."""
        found = [plain(name) for name in header]
        given = self.given(found)
        renamed = {role: f"other {role}" for role in given} | {n: r for r, n in given.items() if n}
        names = [renamed.get(name, name) for name in found]
        for role, groups in _STAND_INS.items():
            if role not in names and role not in given:
                group = next((group for group in groups if not group.isdisjoint(names)), ())
                names = [role if name in group else name for name in names]
        return names

    def given(self, found: Collection[str]) -> dict[str, str]:
        """The roles that the user chose among these plain headers."""
        usual = {role: name for role, name in self.usual.items() if plain(name) in found}
        return {plain(role): plain(name) for role, name in (usual | {**self.columns}).items()}

    def by_name(self, header: Sequence[str]) -> "ReadOptions":
        """With each position, counted from 1, replaced by the header there."""
        if not any(name.isdecimal() for name in self.columns.values()):
            return self
        at = {str(place): name for place, name in enumerate(header, start=1)}
        at |= {plain(name): name for name in header}
        return replace(self, columns={role: at.get(n, n) for role, n in self.columns.items()})

    def with_column(self, role: str, name: str) -> "ReadOptions":
        return replace(self, columns={**self.columns, role: name})

    def within(self, lists: str) -> "ReadOptions":
        """For the objects of a list, such as `messages[]`, with which its paths may start."""

        def short(name: str) -> str:
            return "text" if name == lists else name.removeprefix(f"{lists}.")

        columns, usual = ({k: short(n) for k, n in d.items()} for d in (self.columns, self.usual))
        where = {short(name): values for name, values in self.where.items()}
        return replace(self, columns=columns, usual=usual, where=where) if lists else self

    def check_repeats(self, path: Path, header: Sequence[str], known: Collection[str]) -> None:
        """None of the `known` columns may come twice under one name."""
        pairs = Counter(zip(map(plain, header), self.names(header), strict=True))
        for name, role in (pair for pair, times in pairs.items() if times > 1 and pair[1] in known):
            raise ExistError(
                f"{path} has the column {name!r} twice.",
                "Remove or rename one.",
                Option("choose by position", "column", f"{role}=NUMBER"),
            )


AS_FOUND = ReadOptions()


def plain(name: str) -> str:
    """A header without its padding, quotes and capitals. `Task 1` is `task1`."""
    # Posts are tried as headers too, and NFC takes minutes over a long run of accents.
    name = unicodedata.normalize("NFC", name[:1000]).strip().strip('"').lower()
    return re.sub(r" (?=id$|text$)", "_", re.sub(r"^task[ _-](?=\d$)", "task", name))
