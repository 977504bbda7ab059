"""How many golds derived from the annotators' answers differ from the organisers' files."""

from pathlib import Path

import numpy as np
import typer

from exist_ensemble.data.files.answer_files import with_golds
from exist_ensemble.data.labels.columns import read_labels, read_scores
from exist_ensemble.data.posts import read_input
from exist_ensemble.tasks import TWEETS, tasks_on


def main(annotated: Path, golds: Path) -> None:
    derived = read_input(annotated)
    tables = derived, with_golds(derived, [golds])
    for task in tasks_on(derived.medium or TWEETS).values():
        ours, theirs = (np.array(read_labels(table, task)) for table in tables)
        print(f"{task.name}, hard: {(ours != theirs).sum()} differ; {(theirs != '').sum()} golds")
        ours, theirs = (np.array(read_scores(table, task)) for table in tables)
        differ = (np.abs(ours - theirs).max(axis=1) > 1e-6).sum()
        print(f"{task.name}, soft: {differ} differ; {len(theirs)} golds")


if __name__ == "__main__":
    typer.run(main)
