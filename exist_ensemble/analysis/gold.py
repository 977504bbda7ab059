"""The labels that a person gave to a sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from exist_ensemble.analysis.answers import AnswerFile
from exist_ensemble.analysis.design import COLUMN, Design
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.typed_labels import TypedRow, read_typed
from exist_ensemble.errors import ExistError, listed


@dataclass(frozen=True)
class Gold:
    rows: Mapping[str, TypedRow]
    """By id, those that have the task's label."""
    design: Design | None
    """None where no row says how it was drawn."""
    notes: Sequence[str]


def read_gold(paths: Sequence[Path], answers: AnswerFile, reading: ReadOptions) -> Gold:
    task, notes = answers.task, []
    rows: dict[str, TypedRow] = {}
    designs: set[Design] = set()
    for path in paths:
        if path.exists() and answers.table.path.exists() and path.samefile(answers.table.path):
            raise ExistError(
                f"--gold {path} is the file of answers. Give a sample that a person labelled."
            )
        every = read_typed(path, answers.tasks, "id", reading, wanted=task)
        own = {row.record.cells[COLUMN].strip(): row.record.origin for row in every}
        designs |= {Design.parse(cell, origin) for cell, origin in own.items() if cell}
        if Design(for_training=True) in designs:
            raise ExistError(
                f"{path} holds posts that were chosen for training. They are not a random sample, "
                "so they would give a wrong share. Draw one with `sample --for estimate`."
            )
        _check_whole(every, answers)
        done = [place for place, row in enumerate(every) if task.name in row.labels]
        if not done:
            raise ExistError(f"{path} has no labels yet. Fill in its column {task.name!r}.")
        if skipped := done[-1] + 1 - len(done):
            notes.append(
                f"{path.name} has {skipped:,} unlabelled among its labelled rows. If those posts "
                "were skipped for being hard, the estimates are biased."
            )
        for row in (every[place] for place in done):
            if rows.setdefault(row.id, row).labels[task.name] != row.labels[task.name]:
                raise ExistError(
                    f"{row.record.origin}: the post {listed([row.id])} has another label at "
                    f"{rows[row.id].record.origin}. Settle on one."
                )
    # Given how many of its posts fell in each stratum, a plain sample is a stratified one too.
    if len(strata := sorted({design.by for design in designs} - {""})) > 1:
        raise ExistError(f"The samples are stratified by {listed(strata)}. Use those of one kind.")
    return Gold(rows, Design(by="".join(strata)) if designs else None, notes)


def _check_whole(rows: Sequence[TypedRow], answers: AnswerFile) -> None:
    """A "no" settles a child task by itself, so leaving out a "yes" would lower every share."""
    name, parent = answers.task.name, answers.task.parent
    for row in rows:
        if parent and parent.task in row.labels and name not in row.labels:
            raise ExistError(
                f"{row.record.origin}: {parent.task} is {parent.label!r}, but {name} has no "
                f"class. Give one for every such post, or estimate {parent.task} instead."
            )
