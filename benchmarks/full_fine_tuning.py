"""Full BERT-base fine-tuning: this package beside the plain script.

Both get the same normalised English rows and split. Each is timed from loading the backbone to
a validated, saved model. They take turns, so that a drift in the machine's speed touches all.
"""

import csv
import json
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import typer

import exist_ensemble
import exist_ensemble.training.pipeline  # so that no contestant is timed importing
from benchmarks.hardware import hardware
from benchmarks.plain_trainer import train_plainly
from exist_ensemble.data.posts import read_input
from exist_ensemble.data.sources import Sources
from exist_ensemble.models.transformer.backbone import open_backbone
from exist_ensemble.recipe import load_recipe
from exist_ensemble.training.plan import plan_ensemble


def main(
    train: Path,
    backbone: str = "google-bert/bert-base-uncased",
    rows: int = 640,
    epochs: int = 1,
    rounds: int = 2,
) -> None:
    one_member = {
        "backbones": {"en": backbone},
        "tasks": {"task1": {"seeds": [1]}},
        "training.num_train_epochs": epochs,
    }
    recipe = load_recipe("paper", one_member)
    with TemporaryDirectory() as folder:
        file = _english_rows(train, rows, Path(folder, "rows.csv"))
        plan = plan_ensemble(Sources(file), recipe, ["task1"])
        open_backbone(plan.splits[0].member.spec, recipe)  # nor downloading

        def ours(bf16: bool) -> None:
            with TemporaryDirectory() as run:
                overrides = {**one_member, "training.bf16": bf16}
                exist_ensemble.train(file, run=run, recipe="paper", overrides=overrides)

        contestants: dict[str, Callable[[], object]] = {
            "plain": partial(train_plainly, plan.rows, plan.splits[0], num_train_epochs=epochs),
            "ours": partial(ours, bf16=True),
            "ours_fp32": partial(ours, bf16=False),
        }
        seconds: dict[str, list[float]] = {name: [] for name in contestants}
        for _ in range(rounds):
            for name, contestant in contestants.items():
                start = time.perf_counter()
                contestant()
                seconds[name].append(round(time.perf_counter() - start, 1))
    speedup = {name: round(mean(seconds["plain"]) / mean(seconds[name]), 2) for name in seconds}
    result = {
        "backbone": backbone,
        "rows": rows,
        "epochs": epochs,
        "seconds": seconds,
        "speedup": speedup,
    }
    print(json.dumps(hardware() | result, indent=2))


def _english_rows(train: Path, count: int, path: Path) -> Path:
    english = [r.cells for r in read_input(train).records if r.cells["language"] == "en"]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, english[0])
        writer.writeheader()
        writer.writerows(random.Random(0).sample(english, count))
    return path


if __name__ == "__main__":
    typer.run(main)
