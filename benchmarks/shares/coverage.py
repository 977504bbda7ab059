"""How often 95% intervals hold the true share, and how much narrower the scores make them.

ANSWERS is predict's table, with --keep-columns, for posts that the run has not learnt from. TRUTH
is COLUMN=VALUE for a sexist post. The useless model is the same scores, shuffled.
"""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import typer

from benchmarks.shares.simulation import Simulation
from exist_ensemble.analysis.answers import open_answers
from exist_ensemble.analysis.periods import Periods
from exist_ensemble.data.files.columns import ReadOptions


def main(
    answers: Path, truth: str, by: str, time: str = "", size: int = 300, samples: int = 1000
) -> None:
    table, (column, _, value) = open_answers(answers, None, ReadOptions()), truth.partition("=")
    records = [record for _, record in table.answered()]

    def cells(name):
        return [record.cells[table.column(name, "the benchmark")] for record in records]

    gold, groups = np.array(cells(column)) == value, np.array(cells(by))
    scores = np.array([table.scores(record, table.task)[1] for record in records])
    parts = {"groups": groups}
    if time:
        months = Periods("month", lambda: cells(time))
        parts["months"] = np.array([months.of(cell, time) for cell in cells(time)])
    designs = {
        "random": (scores, None),
        "stratified": (scores, groups),
        "useless model": (np.random.default_rng(0).permutation(scores), None),
    }
    found = {"flagged": np.mean([table.flags(record, table.task)[1] for record in records])}
    for design, (own, strata) in designs.items():
        simulation = Simulation(gold, own, size, strata, samples)
        found[design] = asdict(whole := simulation.of()) | {"narrower": whole.narrower}
        for name, values in parts.items():
            coverages = [simulation.of(values == each).coverage for each in np.unique(values)]
            found[design] |= {name: len(coverages), f"least coverage in {name}": min(coverages)}
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    typer.run(main)
