"""The files that a training reads."""

from dataclasses import dataclass
from pathlib import Path

from exist_ensemble.errors import ExistError


@dataclass(frozen=True)
class Sources:
    labelled: Path
    unlabelled: Path | None = None
    negatives: Path | None = None
    validation: Path | None = None

    def require(self, name: str, users: str) -> None:
        if getattr(self, name) is None:
            raise ExistError(
                f"This recipe needs the {name} file, and none was given. Name a table with a "
                f"'post' or 'text' column: --{name} FILE (make: {name.upper()}=FILE). Or switch "
                f"off {users} in the recipe."
            )
