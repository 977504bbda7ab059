"""Which of a file's columns is which, and which of its rows are wanted."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from exist_ensemble.errors import ExistError, listed
from exist_ensemble.tasks import FINEGRAINED

_ALIASES = {"text_case": "test_case", "lang": "language"}  # the 2022 test file has the first
# Beside a column with the usual name, or with a name from an earlier group, they are just columns.
_STAND_INS = {
    "text": (
        {"post"},
        {"tweet", "texto", "full_text", "tweet_text", "post_text", "comment_text"},
        {"content", "body", "comment", "message", "sentence"}
        | {"contenido", "comentario", "mensaje"},
    ),
    "id": ({"id_exist", "tweet_id", "post_id", "comment_id"},),
    "language": ({"idioma"},),
    FINEGRAINED: ({"labels"},),
}


@dataclass(frozen=True)
class Layout:
    """What a user says about a file."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The header of the `text`, `id`, `language` or a task. An empty one means there is none."""
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Only the rows that have one of these values under each of these headers are read."""
    usual: Mapping[str, str] = field(default_factory=dict)
    """As `columns`, for the files that have these headers."""

    def names(self, header: Iterable[str]) -> list[str]:
        """The header in the product's own words."""
        found = [plain(name) for name in header]
        given = {
            plain(role): plain(name) for role, name in self.usual.items() if plain(name) in found
        }
        given |= {plain(role): plain(name) for role, name in self.columns.items()}
        renamed = {role: f"other {role}" for role in given} | {n: r for r, n in given.items() if n}
        names = [renamed.get(name) or _ALIASES.get(name, name) for name in found]
        for role, groups in _STAND_INS.items():
            group = next((group for group in groups if group & {*names}), ())
            if role not in names and role not in given:
                names = [role if name in group else name for name in names]
        return names

    def rank(self, header: Sequence[str], known: Collection[str]) -> tuple[int, int]:
        """How much a line looks like the header."""
        return len({*self.names(header)} & {*known}), len({*map(plain, header)} & {*known})

    def checked(self, path: Path, header: Sequence[str], known: Collection[str]) -> list[str]:
        """As `names`, for a line that is taken to be the header."""
        names, found = self.names(header), {*map(plain, header)}
        for name in (*self.columns.values(), *self.where):
            if name and plain(name) not in found:
                raise ExistError(
                    f"{path} has no {name!r} column; its columns are {listed(header)}. Correct "
                    "--column or --where."
                )
        for role in (role for role in known if names.count(role) > 1):
            twins = [name for name, each in zip(header, names, strict=True) if each == role]
            raise ExistError(
                f"{path} has the column {role!r} twice: {listed(twins)}. Remove or rename one, or "
                f"choose with --column {role}=NAME."
            )
        return names


def plain(name: str) -> str:
    """A header without its padding, quotes and capitals. `Task 1` is `task1`."""
    name = unicodedata.normalize("NFC", name).strip().strip('"').lower()
    return re.sub(r" (?=id$|text$)", "_", re.sub(r"^task[ _-](?=\d$)", "task", name))
