"""What each of a run's members says about a labelled file."""

from pathlib import Path

import numpy as np

from exist_ensemble.data.labelled import read_labelled
from exist_ensemble.ensemble.held_out import HeldOut
from exist_ensemble.ensemble.model import usable_manifest
from exist_ensemble.ensemble.predictor import Predictor
from exist_ensemble.members.batches import inference_batches
from exist_ensemble.recipe.ensemble import Extra
from exist_ensemble.tasks import ENSEMBLE, TASKS


def poll_members(run: Path, gold: Path) -> HeldOut:
    manifest = usable_manifest(run)
    predictor, part = Predictor(run, manifest), manifest.parts[ENSEMBLE]
    tasks = [TASKS[name] for name in manifest.in_state("trained") if name in TASKS]
    recipe = part.recipe.model_copy(update={"extra": Extra()})
    rows = read_labelled(gold, recipe, [task.name for task in tasks]).own
    languages = np.array([row.language for row in rows])
    said = {
        task.name: {
            member.seat: np.full((len(rows), len(task.classes)), np.nan)
            for member in part.members_of([task.name])
        }
        for task in tasks
    }
    for language in np.unique(languages).tolist():
        voters, own = predictor.voters(ENSEMBLE, language), np.flatnonzero(languages == language)
        inputs, _ = voters.prepare([rows[row].text for row in own])
        for batch in inference_batches(inputs, predictor.process.device):
            hear = voters.hear([inputs[index] for index in batch])
            for task in tasks:
                poll = hear(task, np.arange(len(batch)))
                for seat in poll.seats:
                    folds = poll.probabilities[np.array(poll.seats) == seat]
                    said[task.name][seat][own[batch]] = folds.mean(axis=0)
    labels = {t.name: np.array([t.labels.index(r.labels[t.name]) for r in rows]) for t in tasks}
    return HeldOut(languages, labels, said)
