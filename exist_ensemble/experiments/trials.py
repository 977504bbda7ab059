"""A search's trials: their record on disk, Optuna's choice of the next, and when to stop one."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from exist_ensemble.errors import ExistError, accessing, needing_extra
from exist_ensemble.experiments.space import Choice, Range, Space
from exist_ensemble.files import atomic_write

with needing_extra("tune", "tune"):
    import optuna

_RANDOM_TRIALS = 5  # before TPE has enough to model
_REDRAWS = 1000


class Trial(BaseModel):
    number: int
    values: dict[str, Any]
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    score: float | None = None
    scores: dict[str, dict[str, float]] = {}
    """Every metric of every task, on the held-out rows."""
    curve: dict[str, float] = {}
    """Its members' validation scores, by the member and how far through its epochs it was."""
    error: str | None = None

    def lags(self, point: str, earlier: Sequence["Trial"]) -> bool:
        """Successive halving: after its 1st, 2nd, 4th... epoch, is it in the worse half there?

        Optuna's pruners number the steps, and would compare one member's with another's when a
        trial keeps some members from the last.
        """
        others = [trial.curve[point] for trial in earlier if point in trial.curve]
        is_due = len(self.curve).bit_count() == 1
        return is_due and len(others) > 1 and self.curve[point] < median(others)


_Searches = TypeAdapter(dict[str, list[Trial]])


class Record:
    """One search's trials, in a file that keeps those of other searches too."""

    def __init__(self, path: Path, search: str) -> None:
        self._path, self._search = path, search
        self.trials = self._read().get(search, [])

    def save(self) -> None:
        searches = self._read() | {self._search: self.trials}
        with atomic_write(self._path) as draft:
            draft.write_bytes(_Searches.dump_json(searches, indent=2) + b"\n")

    def _read(self) -> dict[str, list[Trial]]:
        with accessing(self._path, "read"):
            content = self._path.read_bytes() if self._path.exists() else b"{}"
        try:
            return _Searches.validate_json(content)
        except ValidationError as error:
            raise ExistError(f"{self._path} is not a record of trials. Move it away.") from error


def next_values(
    space: Space, trials: Sequence[Trial], sign: int, seed: int
) -> dict[str, Any] | None:
    """Untried ones, if there are any. The same arguments give the same values."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    distributions = {key: _distribution(values) for key, values in space.items()}
    seeds = ((hash((seed, len(trials), draw)) % 2**32) for draw in count())
    sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=next(seeds))
    study, states = (
        optuna.create_study(direction="maximize", sampler=sampler),
        optuna.trial.TrialState,
    )
    for trial in trials:
        study.add_trial(
            optuna.trial.create_trial(
                state=states.PRUNED if trial.score is None else states.COMPLETE,
                value=None if trial.score is None else sign * trial.score,
                params={key: _drawn(space[key], value) for key, value in trial.values.items()},
                distributions=distributions,
                intermediate_values=dict(enumerate(trial.curve.values())),
            )
        )
    for _ in range(_REDRAWS):
        drawn = study.ask(distributions).params
        values = {key: _value(space[key], each) for key, each in drawn.items()}
        if all(values != trial.values for trial in trials):
            return values
        study.sampler = optuna.samplers.RandomSampler(next(seeds))
    return None


def _distribution(values: Choice | Range) -> optuna.distributions.BaseDistribution:
    kinds = optuna.distributions
    if isinstance(values, Choice):  # by place, since a value may be a list
        return kinds.CategoricalDistribution(list(range(len(values.values))))
    if values.is_whole:
        step = int(values.step or 1)
        return kinds.IntDistribution(int(values.low), int(values.high), values.log, step)
    return kinds.FloatDistribution(values.low, values.high, values.log, values.step)


def _drawn(values: Choice | Range, value: Any) -> Any:
    return values.values.index(value) if isinstance(values, Choice) else value


def _value(values: Choice | Range, drawn: Any) -> Any:
    """A fraction is rounded, for a recipe that reads well."""
    if isinstance(values, Choice):
        return values.values[drawn]
    if values.is_whole:
        return drawn
    return min(max(float(f"{drawn:.{12 if values.step else 3}g}"), values.low), values.high)
