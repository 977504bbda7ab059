"""How often 95% intervals hold the true share, and how much narrower the scores make them.

ANSWERS is predict's table, with --keep-columns, for posts that the run has not learnt from. TRUTH
is COLUMN=VALUE for a sexist post. The useless model is the same scores, shuffled.
"""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np
import typer

from benchmarks.shares.simulation import Simulation
from exist_ensemble.shares.collection import open_collection
from exist_ensemble.shares.periods import Periods, ordinal


def main(
    answers: Path, truth: str, by: str, time: str = "", size: int = 300, samples: int = 1000
) -> None:
    posts, (column, _, value) = open_collection(answers), truth.partition("=")
    table, task = posts.answers, posts.task
    records = [record for record in table.table.records if not table.unanswered(record)]

    def cells(name):
        return [record.cells[posts.column(name, "for the benchmark")] for record in records]

    gold, groups = np.array(cells(column)) == value, np.array(cells(by))
    scores = np.array([table.scores(record, task)[1] for record in records])
    parts = {"groups": groups}
    if time:
        months = Periods("month", lambda: cells(time))
        parts["months"] = np.array([months.of(cell, time) for cell in cells(time)])
    designs = {
        "random": (scores, None),
        "stratified": (scores, groups),
        "useless model": (np.random.default_rng(0).permutation(scores), None),
    }
    found = {"flagged": np.mean([table.flags(record, task)[1] for record in records])}
    for design, (own, strata) in designs.items():
        simulation = Simulation(gold, own, size, strata, samples)
        found[design] = asdict(whole := simulation.of()) | {"narrower": whole.narrower}
        for name, values in parts.items():
            coverages = [simulation.of(values == each).coverage for each in np.unique(values)]
            found[design] |= {name: len(coverages), f"least coverage in {name}": min(coverages)}
        largest = (groups == name for name, _ in Counter(groups).most_common(2))
        found[design]["coverage of the two largest groups' difference"] = simulation.difference(
            *largest
        )
        if time:
            times = np.array([ordinal(month, "month") for month in parts["months"]])
            found[design]["coverage of the trend"] = simulation.trend(times)
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    typer.run(main)
