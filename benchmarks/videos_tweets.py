"""The tweets with their separate gold files as one table, to add to the videos as `extra.files`."""

import json
from pathlib import Path

import typer

from exist_ensemble.data.files.answer_files import with_golds
from exist_ensemble.data.posts import read_input


def main(tweets: Path, golds: Path) -> None:
    table = with_golds(read_input(tweets), [golds])
    names = [n for n in table.columns if n in ("id", "language", "text") or n.startswith("task")]
    for record in table.records:
        print(json.dumps({name: record.cells[name] for name in names}))


if __name__ == "__main__":
    typer.run(main)
