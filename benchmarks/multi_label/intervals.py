"""A prediction file's five metrics, each with its bootstrap interval over the rows."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import typer

from benchmarks.bootstrap import interval
from exist_ensemble.data.labels import label_names, read_label_sets
from exist_ensemble.scoring.evaluation import task_tables
from exist_ensemble.scoring.metrics import LABEL_SET_METRICS, of_label_sets
from exist_ensemble.tasks import FINEGRAINED
from exist_ensemble.taxonomies import labels_of, taxonomy_of


def main(predictions: Path, gold: Path, resamples: int = 1000) -> None:
    tables = [task_tables(file)[FINEGRAINED] for file in (gold, predictions)]
    if tables[0].ids() != tables[1].ids():
        raise typer.BadParameter(f"{predictions} does not have the rows of {gold}, in their order.")
    taxonomy = taxonomy_of(name for table in tables for name in label_names(table))
    labels = labels_of(taxonomy)
    truth, answers = (
        np.array([[label in row for label in labels] for row in read_label_sets(table, taxonomy)])
        for table in tables
    )

    @cache  # every metric draws the same resamples
    def scores(rows: bytes) -> dict[str, float]:
        chosen = np.frombuffer(rows, np.intp)
        return of_label_sets(truth[chosen], answers[chosen])

    def of(metric: str) -> dict[str, float]:
        return interval(lambda r: scores(r.tobytes())[metric], np.arange(len(truth)), resamples)

    print(json.dumps({metric: of(metric) for metric in LABEL_SET_METRICS}, indent=2))


if __name__ == "__main__":
    typer.run(main)
