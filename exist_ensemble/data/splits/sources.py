"""The files that a training reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from exist_ensemble.data.files.table import Source
from exist_ensemble.errors import ExistError


@dataclass(frozen=True)
class Sources:
    labelled: Source
    unlabelled: Path | None = None
    negatives: Path | None = None
    validation: Path | None = None
    golds: Sequence[Path] = ()
    """Files or folders with the labels of `labelled`."""

    def require(self, name: str, users: str) -> None:
        if getattr(self, name) is None:
            raise ExistError(
                f"This recipe needs the {name} file, and none was given. Name a table with a "
                f"'post' or 'text' column: --{name} FILE (make: {name.upper()}=FILE). Or switch "
                f"off {users} in the recipe."
            )
