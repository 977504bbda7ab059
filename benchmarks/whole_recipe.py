"""A whole recipe, through `make`, beside the plain script training the same members.

The recipe is timed in full, start-up included, and leaves its run in `run`. The script is timed
for `steps` steps and `steps` validation batches of each language and task, and extrapolated to
the same members, rows and epochs; its start-up, loading and checkpoints are not counted.
"""

import json
import math
import resource
import subprocess
import sys
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import typer

from benchmarks.hardware import hardware
from benchmarks.plain_trainer import BATCH_SIZE, train_plainly
from exist_ensemble.data.sources import Sources
from exist_ensemble.models.fitted import MemberSplit
from exist_ensemble.recipe import load_recipe
from exist_ensemble.training.plan import Plan, plan_ensemble

WARM_UP_STEPS = 3


def main(train: Path, run: Path, recipe: str = "cpu", steps: int = 30) -> None:
    if run.exists():
        raise typer.BadParameter(f"{run} exists, and a resumed training would flatter the recipe.")
    variables = [f"TRAIN={train}", f"RECIPE={recipe}", f"RUN={run}"]
    start = time.perf_counter()
    subprocess.run(
        ["make", "train-task1", "train-task2", *variables], stdout=sys.stderr, check=True
    )
    ours = time.perf_counter() - start
    peak_kib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss  # as Linux counts it

    plan = plan_ensemble(Sources(train), load_recipe(recipe), ["task1", "task2"])
    kinds: dict[str, list[MemberSplit]] = {}
    for split in (each for each in plan.splits if each.member.spec.kind != "tf-idf"):
        kinds.setdefault(f"{split.member.serves[-1]}/{split.member.spec.name}", []).append(split)
    plain = {
        kind: round(len(ls) * _plain_seconds(plan, ls[0], steps)) for kind, ls in kinds.items()
    }
    result = {
        "recipe": recipe,
        "seconds": round(ours),
        "peak_memory_gb": round(peak_kib * 1024 / 1e9, 2),
        "plain_steps_timed": steps,
        "plain_seconds": plain,
        "speedup": round(sum(plain.values()) / ours, 2),
    }
    print(json.dumps(hardware() | result, indent=2))


def _plain_seconds(plan: Plan, split: MemberSplit, steps: int) -> float:
    validated = dict(islice(split.validation.items(), steps * BATCH_SIZE))
    timing = train_plainly(
        plan.rows,
        replace(split, validation=validated),
        max_steps=WARM_UP_STEPS + steps,
    )
    step = (timing.step_ends[-1] - timing.step_ends[WARM_UP_STEPS - 1]) / steps
    epoch = step * math.ceil(len(split.training) / BATCH_SIZE)
    validation = timing.validation_seconds * len(split.validation) / len(validated)
    return (epoch + validation) * split.member.training.num_train_epochs


if __name__ == "__main__":
    typer.run(main)
