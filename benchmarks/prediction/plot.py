"""Accuracy against speed, from the folder that `speed` wrote.

Each point is a run's name. RUN=SUBMISSION scores that submission instead of the timed one.
"""

import json
from pathlib import Path

import matplotlib
import typer
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from exist_ensemble import evaluate
from exist_ensemble.report.figures import STYLE


def main(folder: Path, gold: Path, image: Path, points: list[str]) -> None:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(6, 3.4), layout="constrained")
        axes = figure.add_subplot(xscale="log", xlabel="Posts a second, as a whole process")
        for run, _, submission in (point.partition("=") for point in points):
            speed = json.loads((folder / f"{run}.json").read_text())["posts_a_second"]
            scores = evaluate(submission or folder / run, gold, breakdown=True)["task1"]
            accuracy = scores["accuracy"]
            margin = 1.96 * (accuracy * (1 - accuracy) / scores["rows"]) ** 0.5
            axes.errorbar(speed, accuracy, margin, fmt="o", color="#0072b2", elinewidth=0.7)
            axes.annotate(run, (speed, accuracy), (5, 3), textcoords="offset points")
        axes.set_ylabel("Task 1 accuracy, with 95% intervals")
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.margins(x=0.15)
        figure.savefig(image, dpi=130)


if __name__ == "__main__":
    typer.run(main)
