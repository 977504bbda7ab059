"""`tune`: search recipe keys on the held-out rows, and write the best recipe."""

import gc
import json
import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import yaml
from pydantic import BaseModel

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError, causes
from exist_ensemble.experiments.held_out import held_out_answers, metrics_of
from exist_ensemble.experiments.job import Job, identity, work_folder
from exist_ensemble.experiments.space import Space
from exist_ensemble.experiments.trials import Record, Trial, next_values
from exist_ensemble.files import Output
from exist_ensemble.models.fitted import Epoch
from exist_ensemble.progress import log
from exist_ensemble.recipe.loading import recipe_values
from exist_ensemble.run.held_out_labels import read_labels
from exist_ensemble.run.manifest import read_manifest
from exist_ensemble.scoring.ranking import direction, ranking_metric
from exist_ensemble.training.finalise import held_out_labels
from exist_ensemble.training.pipeline import train_plans
from exist_ensemble.training.plan import Plan
from exist_ensemble.training.series import Series, logs_folder


@dataclass(frozen=True)
class Search:
    space: Space
    trials: int
    metric: str | None = None
    prune: bool = True
    seed: int = 0


class Outcome(BaseModel):
    metrics: Mapping[str, str]
    """Each task's. A trial's score is their mean."""
    best: Trial
    trials: list[Trial]


class _Pruned(BaseException):
    """Not an error, so nothing that handles errors may take it for one."""


def tune(job: Job, search: Search, out: Path, overwrite: bool = False) -> Outcome:
    if search.trials < 1:
        raise ExistError(f"--trials should be 1 or more, found {search.trials}.")
    output = Output(out, "tuned recipe", overwrite, [Path(job.recipe).expanduser()])
    output.check_suffix((".yaml", ".yml"))
    output.check()
    plan = _checked_plan(job, search.space)
    metrics = _metrics(job, plan, search.metric)
    sign = direction(next(iter(metrics.values())))
    size = math.prod(values.size for values in search.space.values())
    name = identity(plan, metrics, repr(replace(search, trials=0, metric=None)))
    with work_folder("tune", name) as work:
        record = Record(out.with_suffix(".trials.json"), name)
        logs, trials = logs_folder(out.stem, out.with_suffix(".logs")), record.trials
        if done := sum(trial.state != "running" for trial in trials):
            log.info(f"Keeping the {done} trials of an earlier command.")
        for number in range(done + 1, (total := int(min(search.trials, size))) + 1):
            if number > len(trials):
                if not (values := next_values(search.space, trials, sign, search.seed)):
                    break
                trials.append(Trial(number=number, values=values))
            record.save()
            log.info(f"Trial {number} of {total}: {settings_of(trials[-1])}")
            series = Series(work / "shared", logs / f"trial-{number}")
            _run(job, record, metrics, work / "run", series, search.prune)
            record.save()
            gc.collect()  # a stopped Trainer's cycles hold its optimiser, on the device
        if size < search.trials:
            log.info(f"The search has only {size} combinations, and all have been tried.")
        outcome = Outcome(metrics=metrics, best=_best(record, sign), trials=trials)
        _write(output, job, outcome)
    log.warning(
        f"The best score, {outcome.best.score:.4f}, is optimistic: the same held-out rows chose "
        "it. Report a score on other posts, such as a test set."
    )
    return outcome


def settings_of(trial: Trial) -> str:
    return ", ".join(f"{key}={json.dumps(value)}" for key, value in trial.values.items())


def _plan(job: Job, values: Mapping[str, Any]) -> Plan:
    """With no second fit on the held-out rows, which would change no score."""
    if not (plan := job.plan(values)).splits[0].member.refit:
        return plan
    key = f"tasks.{plan.name}.retrain" if plan.group.recipe.apart else "refit"
    return job.plan({**values, key: False})


def _checked_plan(job: Job, space: Space) -> Plan:
    """Refuse now a value that no trial could take, or that would be scored on other rows."""
    plan = _plan(job, {})
    ends = [{key: values.extremes[end] for key, values in space.items()} for end in (0, -1)]
    for key, value in ((key, value) for key, own in space.items() for value in own.extremes):
        errors = []
        for others in ({}, *ends):  # it may be valid only beside another key's value
            try:
                with _quietly():
                    changed = _plan(job, {**others, key: value})
                break
            except ExistError as error:
                errors.append(error)
        else:
            raise ExistError(f"--search {key}={value}: {errors[0]}")
        if _digests(changed) != _digests(plan):
            raise ExistError(
                f"--search {key}={value} changes the held-out rows or their labels, so the trials' "
                "scores could not be compared. Give it one value, with --set."
            )
    return plan


def _digests(plan: Plan) -> dict[str, bytes]:
    return {task: held_out_labels(plan, task).digest for task in plan.tasks}


def _metrics(job: Job, plan: Plan, asked: str | None) -> dict[str, str]:
    """Of the asked tasks, and not of those that are trained only as their parents."""
    metrics = {}
    for name in (name for name in plan.tasks if name in (job.tasks or plan.tasks)):
        known = metrics_of(plan.group, name, held_out_labels(plan, name).gold)
        metrics[name] = ranking_metric(asked, known, name)
    return metrics


def _run(
    job: Job, record: Record, metrics: Mapping[str, str], run: Path, series: Series, prune: bool
) -> None:
    """The record's last trial. All train into one `run`, which keeps the members they share."""
    *earlier, trial = record.trials
    can_prune = prune and any(each.state == "complete" for each in earlier)

    def on_epoch(member: Member, epoch: Epoch) -> None:
        share = min(epoch.epoch / member.training.num_train_epochs, 1)
        trial.curve[point := f"{member.path} {share:.0%}"] = epoch.macro_f1 or 0
        record.save()
        is_last = share == 1 and member == plan.splits[-1].member
        if can_prune and not is_last and trial.lags(point, earlier):
            raise _Pruned

    try:
        with _quietly():
            plan = _plan(job, trial.values)
        train_plans([plan], run, True, replace(series, on_epoch=on_epoch))
    except _Pruned:
        trial.state = "pruned"
        log.info(f"Trial {trial.number} is pruned: most others were further at this point.")
    except ExistError as error:
        if any(isinstance(cause, OSError) for cause in causes(error)):  # not the values' fault
            raise
        trial.state, trial.error = "failed", str(error)
        log.warning(f"Trial {trial.number} failed: {error}")
    else:
        group = read_manifest(run).groups[plan.name]  # which knows the members that have no vote
        labels = {task: own for task in plan.tasks if (own := read_labels(run, task))}
        answers = held_out_answers(run, group, labels)
        trial.scores = {task: own.scores(np.arange(len(own))) for task, own in answers.items()}
        main = [trial.scores[t][ranking_metric(m, trial.scores[t], t)] for t, m in metrics.items()]
        trial.state, trial.score = "complete", mean(main)
        log.info(f"Trial {trial.number} scores {trial.score:.4f}.")


def _best(record: Record, sign: int) -> Trial:
    if complete := [trial for trial in record.trials if trial.state == "complete"]:
        return max(complete, key=lambda trial: sign * (trial.score or 0))
    first = record.trials[0].error
    record.trials.clear()  # so that they are tried again, once the cause is put right
    record.save()
    raise ExistError(f"Every trial failed. The first: {first}")


def _write(output: Output, job: Job, outcome: Outcome) -> None:
    best, values = outcome.best, recipe_values(job.recipe, {**job.overrides, **outcome.best.values})
    scored = ", ".join(f"{task} {metric}" for task, metric in outcome.metrics.items())
    with output.written() as draft:
        draft.write_text(
            f"# Written by exist-ensemble tune: trial {best.number} of {len(outcome.trials)}.\n"
            f"# {settings_of(best)}\n"
            f"# Its held-out score is optimistic: {best.score:.4f} ({scored}).\n"
            + yaml.safe_dump(values, sort_keys=False, allow_unicode=True),
            encoding="utf-8",
        )


@contextmanager
def _quietly() -> Iterator[None]:
    """Reading the same files again has nothing new to say."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
