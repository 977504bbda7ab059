"""Held-out accuracy of a mean vote, averaged over every subset of each size, and its plot.

A gain is over one member of the same kind. Intervals are from paired bootstrap resamples of the
held-out rows.
"""

import json
from itertools import combinations
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import typer
from matplotlib.figure import Figure

from benchmarks.ensemble_size.train import SECONDS_FILE
from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.ensemble.member import Member
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.report.figures import STYLE
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.scoring.bootstrap import Rows, intervals
from exist_ensemble.tasks import ENSEMBLE, TASKS
from exist_ensemble.training.finalise import read_held_out
from exist_ensemble.training.plan import plan_group


def main(train: Path, run: Path, image: Path) -> None:
    group = usable_manifest(run).groups[ENSEMBLE]
    members, plan = group.members_of(TASKS), plan_group(Sources(train), group.recipe, [*TASKS])
    held_out = read_held_out(plan, RunFolder(run), [*TASKS])
    seconds = json.loads((run / SECONDS_FILE).read_text())

    def right(voters: tuple[Member, ...]) -> np.ndarray:
        mean = np.mean([held_out.probabilities["task1"][member.voter] for member in voters], axis=0)
        return np.asarray(mean.argmax(axis=1) == held_out.gold["task1"])

    def point(pool: list[Member], size: int, shares_layers: bool) -> dict[str, Any]:
        alone, together = (np.mean([*map(right, combinations(pool, n))], axis=0) for n in (1, size))
        first, *others = costs = [seconds[member.path] for member in pool]
        cost = first + (size - 1) * np.mean(others) if shares_layers else size * np.mean(costs)

        def statistics(rows: Rows) -> dict[str, float]:
            return {"accuracy": together[rows].mean(), "gain": (together - alone)[rows].mean()}

        scores = intervals(statistics, np.arange(len(held_out)))
        return {"members": size, "minutes": round(cost / 60, 1), **scores}

    seeds = [member for member in members if member.spec == members[0].spec]
    mixed = [member for member in members if member.seed == members[0].seed]
    curves = {
        name: [point(pool, size, pool is seeds) for size in range(1, len(pool) + 1)]
        for name, pool in (("Seeds of MiniLM", seeds), ("Mixed backbones", mixed))
    }
    _plot(curves, image)
    singles = {member.voter: round(float(right((member,)).mean()), 4) for member in members}
    print(json.dumps({"rows": len(held_out), "alone": singles, **curves}, indent=2))


def _plot(curves: dict[str, list[dict[str, Any]]], image: Path) -> None:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(7, 3), layout="constrained")
        panels = figure.subplots(1, 2, sharey=True)
        across = {"members": "Members", "minutes": "Training, in minutes of one core"}
        for axes, (key, title) in zip(panels, across.items(), strict=True):
            for name, points in curves.items():
                accuracy = [point["accuracy"]["value"] for point in points]
                axes.plot([point[key] for point in points], accuracy, marker="o", label=name)
            axes.set_xlabel(title)
            axes.grid(color="#e6e6e6")
        panels[0].set_ylabel("Held-out task 1 accuracy")
        panels[1].legend(frameon=False)
        figure.savefig(image, dpi=130)


if __name__ == "__main__":
    typer.run(main)
