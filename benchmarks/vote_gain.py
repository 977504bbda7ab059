"""What the task 1 vote gains over its mean member, and the submission's scores with intervals.

Intervals are the middle 95% of bootstrap resamples of the gold rows. They leave out the
variation between trainings.
"""

import json
from pathlib import Path

import numpy as np
import typer
from numpy.typing import NDArray

from benchmarks.bootstrap import Rows, intervals
from exist_ensemble.data.labels import read_labels
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.ensemble.model import usable_manifest
from exist_ensemble.ensemble.predictor import Predictor
from exist_ensemble.members.batches import inference_batches
from exist_ensemble.scoring.metrics import overall
from exist_ensemble.submission.exist2021 import read_submission
from exist_ensemble.tasks import ENSEMBLE, TASKS


def main(run: Path, submission: Path, gold: Path, resamples: int = 1000) -> None:
    table, submitted = read_input(gold), read_submission(submission)
    posts = posts_of(table)
    if any(file.ids() != table.ids() for file in submitted.values()):
        raise typer.BadParameter(f"{submission} does not have the rows of {gold}, in their order.")
    truth, answers = (
        {
            name: np.array([task.labels.index(label) for label in read_labels(tables[name], task)])
            for name, task in TASKS.items()
        }
        for tables in (dict.fromkeys(TASKS, table), submitted)
    )
    languages = np.array([post.language for post in posts])
    members_right = _member_answers(run, [post.text for post in posts], languages) == truth["task1"]
    vote_right = answers["task1"] == truth["task1"]

    def statistics(rows: Rows) -> dict[str, float]:
        vote, member = vote_right[rows].mean(), members_right[:, rows].mean()
        labels = range(len(TASKS["task2"].labels))
        task2 = overall(truth["task2"][rows], answers["task2"][rows], labels)
        return {
            "task1_accuracy": vote,
            "task1_mean_member": member,
            "task1_vote_gain": vote - member,
            "task2_macro_f1": task2["macro_f1"],
        }

    groups = {"all": np.arange(len(posts))}
    groups |= {language: np.flatnonzero(languages == language) for language in sorted({*languages})}
    result = {group: intervals(statistics, rows, resamples) for group, rows in groups.items()}
    print(json.dumps(result, indent=2))


def _member_answers(run: Path, texts: list[str], languages: NDArray[np.str_]) -> Rows:
    """Members x rows, each row answered by its own language's members."""
    manifest = usable_manifest(run)
    predictor, part = Predictor(run, manifest), manifest.parts[ENSEMBLE]
    recipe = part.recipe
    answers = np.full((len(recipe.tasks["task1"].seeds), len(texts)), -1)
    for language in part.languages:
        panel, rows = predictor.panel(ENSEMBLE, language), np.flatnonzero(languages == language)
        normalised = [normalise(texts[row], recipe.normalisation) for row in rows]
        tokens, _ = panel.prepare(normalised)
        for batch in inference_batches(tokens, predictor.process.device):
            encoded = panel.encode([tokens[index] for index in batch])
            probabilities = panel.probabilities(encoded, "task1", np.arange(len(batch)))
            answers[:, rows[batch]] = probabilities.argmax(axis=2)
    return answers


if __name__ == "__main__":
    typer.run(main)
