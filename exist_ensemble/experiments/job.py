"""What a command is asked to train, and the folder in which it does so many times."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from exist_ensemble.cache import cache_path
from exist_ensemble.data.files.shards import files_of
from exist_ensemble.data.posts import content_hash
from exist_ensemble.errors import ExistError, accessing
from exist_ensemble.processes import this_process
from exist_ensemble.training.plan import Plan
from exist_ensemble.training.train import plan_training, recipe_for


@dataclass(frozen=True)
class Job:
    """`train`'s arguments, but for the run."""

    file: Path
    recipe: str
    tasks: Sequence[str] = ()
    overrides: Mapping[str, object] = field(default_factory=dict)
    golds: Sequence[Path] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    """The `unlabelled`, `negatives` and `validation` files."""

    def plan(self, changes: Mapping[str, object] | None = None) -> Plan:
        """With the tasks above the asked ones, which they cannot be answered without."""
        overrides, tasks = {**self.overrides, **(changes or {})}, list(self.tasks)
        defined = recipe_for(self.file, self.golds, self.recipe, overrides).definitions
        for task in (task for task in reversed(defined.values()) if task.name in tasks):
            tasks += [above.task for above in (task.parent, task.refines) if above]
        plans = plan_training(self.file, self.recipe, tasks, overrides, self.files, self.golds)
        if plans[1:]:
            raise ExistError(
                f"The recipe {self.recipe} trains {plans[1].name} apart from its other tasks. "
                "Take one at a time, with --task."
            )
        return plans[0]

    def inputs(self, plan: Plan) -> list[Path]:
        extra = (file for files in plan.group.recipe.extra.model_dump().values() for file in files)
        named = (self.file, *self.files.values(), *extra)
        files = (file for path in named for file in files_of(Path(path).expanduser()))
        return [Path(self.recipe).expanduser(), *files]


def identity(plan: Plan, *more: object) -> str:
    """It changes with the recipe, the data and the libraries."""
    return content_hash(plan.group.model_dump(mode="json"), plan.tasks, *more)[:16]


@contextmanager
def work_folder(command: str, name: str) -> Iterator[Path]:
    """In the cache, where the same command finds it after a kill. Success deletes it."""
    if this_process().count > 1:
        raise ExistError(f"{command} takes one process. Start it without a launcher.")
    folder = cache_path(command, name)
    lock = FileLock(folder.with_suffix(".lock"), blocking=False)  # which `prune_cache` respects
    with accessing(folder, "write"):
        try:
            lock.acquire()
        except Timeout as error:
            raise ExistError(f"The same {command} is running already. Wait for it.") from error
        folder.mkdir(exist_ok=True)
    try:
        yield folder
        shutil.rmtree(folder, ignore_errors=True)
    finally:
        lock.release()
