"""Each member's paired change between two outputs of `later_tweets`. It needs no run."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import typer

from benchmarks.later_tweets import change, is_sexist
from exist_ensemble.scoring.bootstrap import intervals


def main(before: Path, after: Path, gold: Path) -> None:
    old, new = (json.loads(file.read_text())["members"] for file in (before, after))
    labels, result = is_sexist(gold), {}
    for voter in sorted(old.keys() & new.keys()):
        sides = labels, old[voter]["sexist"], new[voter]["sexist"]
        ids = list(old[voter]["sexist"])
        columns = (np.array([side[id_] for id_ in ids]) for side in sides)
        result[voter] = intervals(partial(change, *columns), np.arange(len(ids)))
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    typer.run(main)
