"""Ten trials over the learning rate, beside ten trainings at the same rates from a cold cache.

Every command is timed whole, in its own process and with its own empty cache. The job is the `cpu`
recipe's task 1 with an encoder of half the depth, on the first `posts` English posts. The trainings
also show how the pruned trials would have ended.
"""

import csv
import json
import os
import resource
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import typer

from benchmarks.hardware import hardware
from exist_ensemble.data.posts import read_input
from exist_ensemble.run.manifest import read_manifest

RATE = "training.learning_rate"


def main(
    train: Path, posts: int = 400, seeds: int = 1, trials: int = 10, rates: str = "1e-5..1e-3:log"
) -> None:
    settings = ["backbones.es=null", "tasks.task2=null", "holdout=common"]
    settings += ["backbones.en=sentence-transformers/all-MiniLM-L6-v2", "trained_layers=3"]
    settings += [f"tasks.task1.seeds={[*range(1, seeds + 1)]}"]
    with TemporaryDirectory() as name:
        folder, loads = Path(name), []
        job = [_english(train, posts, folder / "posts.csv"), "--recipe", "cpu"]
        job += [part for setting in settings for part in ("--set", setting)]
        search = "--search", f"{RATE}={rates}", "--trials", trials, "--out", folder / "best.yaml"
        tuning, printed = _timed(folder, "-m", "exist_ensemble", "tune", *job, *search, "--json")
        rows = []
        for trial in json.loads(printed)["trials"]:
            run, rate = folder / f"run-{trial['number']}", trial["values"][RATE]
            own = "--run", run, "--set", f"{RATE}={rate}"
            cost, _ = _timed(folder, "-m", "exist_ensemble", "train", *job, *own)
            score = read_manifest(run).groups["ensemble"].validation["task1"]["macro_f1"]
            ran = {"state": trial["state"], "epochs": len(trial["curve"]), "score": trial["score"]}
            rows.append({"rate": rate, **ran, "separate_score": score, **cost})
            loads.append(os.getloadavg()[0])
        imports, _ = _timed(folder, "-c", "import exist_ensemble.models.transformer.fitting")
    separate = {key: sum(row[key] for row in rows) for key in tuning}
    result = {
        "posts": posts,
        "seeds": seeds,
        "mean_load": round(sum(loads) / len(loads), 1),
        "tune": tuning,
        "separate": {key: round(value, 1) for key, value in separate.items()},
        "imports": imports,
        "ratio": {key: round(tuning[key] / separate[key], 2) for key in tuning},
        "ratio_without_imports": {
            key: round((tuning[key] - own) / (separate[key] - len(rows) * own), 2)
            for key, own in imports.items()
        },
        "trials": rows,
    }
    print(json.dumps(hardware() | result, indent=2))


def _english(train: Path, posts: int, path: Path) -> Path:
    columns = "language", "text", "task1"
    rows = (r.cells for r in read_input(train).records if r.cells["language"] == "en")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [columns, *([r[c] for c in columns] for r in islice(rows, posts))]
        )
    return path


def _timed(folder: Path, *arguments: object) -> tuple[dict[str, float], str]:
    def clocks() -> dict[str, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return {"seconds": time.perf_counter(), "processor_seconds": used.ru_utime + used.ru_stime}

    cold, start = os.environ | {"HF_ASSETS_CACHE": mkdtemp(dir=folder)}, clocks()
    printed = subprocess.check_output([sys.executable, *map(str, arguments)], env=cold, text=True)
    return {key: round(now - start[key], 1) for key, now in clocks().items()}, printed


if __name__ == "__main__":
    typer.run(main)
