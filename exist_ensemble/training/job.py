"""One member's training. Every task and kind takes one path: prepare, fit, refit, save."""

import gc
import shutil
import time
from dataclasses import dataclass, replace

import numpy as np

from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.errors import ExistError
from exist_ensemble.files import atomic_write
from exist_ensemble.models.fitted import Fit, Fitted, MemberSplit, TrainingData
from exist_ensemble.models.kind import Kind
from exist_ensemble.progress import log
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.member_files import HeldOutScores
from exist_ensemble.run.timing import record_seconds


@dataclass(frozen=True, eq=False)
class Job:
    """All that a process needs to train a member. It pickles."""

    kind: Kind
    data: TrainingData
    split: MemberSplit
    folder: RunFolder
    only_prepares: bool = False
    """Whether it stops once the work that its spec's members share is on disk."""

    @property
    def member(self) -> Member:
        return self.split.member

    @property
    def cost(self) -> float:
        """In rows that all of BERT-base learns once."""
        passes = self.member.training.num_train_epochs * (1 + self.member.refit)
        return len(self.split.training) * passes * self.kind.training_cost


class JobRunner:
    """Runs jobs in this process. Those of one spec that follow each other are prepared once."""

    def __init__(self) -> None:
        self._prepared: dict[MemberSpec, Fit] = {}

    def __call__(self, job: Job) -> None:
        start, spec = time.monotonic(), job.member.spec
        if spec not in self._prepared:
            self.close()
            self._prepared[spec] = job.kind.prepare(job.data)
        if not job.only_prepares:
            _train(job, self._prepared[spec], start)
            gc.collect()  # the Trainer's cycles hold the optimiser, on the device

    def close(self) -> None:
        """Lets go of mapped files, which Windows cannot delete."""
        if self._prepared:
            self._prepared.clear()
            gc.collect()


def too_little_memory(spec: MemberSpec) -> ExistError:
    return ExistError(
        f"There is too little memory to train {spec.backbone}. Halve training.per_device_train_"
        "batch_size and double training.gradient_accumulation_steps, lower max_length or "
        f"trained_layers, or give {spec.key} a smaller encoder."
    )


def _train(job: Job, fit: Fit, start: float) -> None:
    member, folder = job.member, job.folder
    checkpoints = folder.checkpoints(member)
    if member.refit:
        scores = _first_fit(job, fit)
        fitted = fit(_on_all_rows(job.split, scores.validation.epoch), checkpoints / "all")
    else:
        scores = _scores(job.split, fitted := fit(job.split, checkpoints))
    if not job.data.processes.is_main:
        return
    record_seconds(folder, member, time.monotonic() - start)
    with atomic_write(folder.path / member.path, beside=folder.work / "drafts") as draft:
        fitted.write(draft)
        scores.write(draft)
    log.info(f"{member.path}: kept epoch {scores.validation.epoch}, {scores.validation.summary()}.")
    if checkpoints.exists():  # a member with one epoch, or none, writes no checkpoint
        shutil.rmtree(checkpoints)


def _first_fit(job: Job, fit: Fit) -> HeldOutScores:
    """The scores that a refitted member keeps. An earlier command may have left them."""
    path = job.folder.first_fit(job.member)
    if not path.exists():
        scores = _scores(job.split, fit(job.split, job.folder.checkpoints(job.member)))
        if job.data.processes.is_main:
            with atomic_write(path) as draft:
                scores.write(draft)
        gc.collect()
    job.data.processes.gather(None)
    return HeldOutScores.read(path)


def _on_all_rows(split: MemberSplit, epoch: int) -> MemberSplit:
    """`epoch` is the one that the first fit kept. Nobody follows this fit, which is not scored."""
    log.info(f"{split.member.path}: training again, on its held-out rows too.")
    before = split.member.training
    epochs = min(epoch, before.num_train_epochs)
    training = before.model_copy(update={"num_train_epochs": epochs, "metric_for_best_model": None})
    rows = {**split.training, **split.validation, **split.withheld}
    member = replace(split.member, training=training)
    return MemberSplit(member, rows, split.validation, split.held_out)


def _scores(split: MemberSplit, fitted: Fitted) -> HeldOutScores:
    return HeldOutScores(fitted.validation, np.array(split.held_out), fitted.probabilities)
