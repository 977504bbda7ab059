"""Rebuild the ready model. Each step keeps its result in WORK, so a stopped build continues."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from exist_ensemble.inference.model import READY
from ready import sources, targets
from ready.vocabulary import save_trimmed

HERE = Path(__file__).parent.resolve()
# The second stage goes on from the first one's encoder.
SECOND_STAGE = (
    "members.minilm.backbone=student/sexist+category/minilm/seed-1",
    "extra.validation=second-validation.jsonl",
    "training.num_train_epochs=1",
    "training.learning_rate=6e-5",
    "augmentation.copies=0.3",
    "augmentation.seed=1",
)


def main(data: Path, work: Path, out: Path = READY) -> None:
    """DATA holds edos/, reddit/ and goemotions/, as docs/ready-model.md describes them."""
    work.mkdir(parents=True, exist_ok=True)
    real = _with_teacher(data, work)
    pairs, streams = (sources.written("train", folder) for folder in ("pairs", "streams"))
    # The tightest pairs are the hardest to learn and the cheapest to repeat.
    tight = pairs[pairs.family.str.contains("short")]
    first = pd.concat([real, *map(targets.smoothed, (pairs, tight))])
    if not (backbone := work / "trimmed-minilm").exists():
        save_trimmed([*first.text, *sources.goemotions(data)], backbone)
    dev = sources.edos(data, "dev")
    for name, folder in (("validation", "pairs"), ("second-validation", "streams")):
        dev = pd.concat([dev, sources.written("dev", folder)])
        _save(dev[sources.COLUMNS], work / f"{name}.jsonl")
    recipe = ("--recipe", HERE / "student.yaml")
    _run(work, "train", _save(first, work / "training.jsonl"), *recipe, "--run", "student")

    # Half of the earlier posts go with the new ones, so that they are not forgotten.
    second = pd.concat([first.sample(frac=0.5, random_state=0), *[targets.smoothed(streams)] * 2])
    settings = (f"--set={setting}" for setting in SECOND_STAGE)
    _run(work, "train", _save(second, work / "second.jsonl"), *recipe, *settings, "--run", "second")

    shutil.rmtree(work / "exported", ignore_errors=True)
    _run(work, "export", "--run", "second", "--out", "exported")
    _run(work, "first-pass", *_first_pass_files(data, work), "--run", "exported")
    shutil.copyfile(HERE / "card.md", work / "exported/README.md")
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(work / "exported", out, ignore=shutil.ignore_patterns(".*"))


def _with_teacher(data: Path, work: Path) -> pd.DataFrame:
    """The real posts with their targets."""
    edos = sources.edos(data, "train")
    real = pd.concat([edos, sources.short_reddit(data), sources.unlabelled(data)])
    if not (answers := work / "teacher.jsonl").exists():
        run = ("--run", "teacher")
        _run(
            work, "train", _save(edos, work / "edos.jsonl"), "--recipe", HERE / "teacher.yaml", *run
        )
        _run(work, "predict", _save(real, work / "real.jsonl"), *run, "--out", answers.name)
    scores = pd.read_json(answers, lines=True).category_scores
    return targets.with_teacher(real, np.array([[*row.values()] for row in scores]))


def _first_pass_files(data: Path, work: Path) -> list[str]:
    """The comments show what can be settled. The others have enough flags to set the cuts."""
    posts = {
        "comments": sources.comments(data),
        "edos": sources.edos(data, "train"),
        "written": sources.written("train"),
    }
    columns = ["text", "language"]
    return [_save(own[columns], work / f"{name}-posts.jsonl") for name, own in posts.items()]


def _save(table: pd.DataFrame, path: Path) -> str:
    table.to_json(path, orient="records", lines=True)
    return path.name


def _run(work: Path, *arguments: object) -> None:
    """In `work`, so that the run records no path of this machine."""
    command = [sys.executable, "-m", "exist_ensemble", *map(str, arguments)]
    subprocess.run(command, cwd=work, check=True)


if __name__ == "__main__":
    typer.run(main)
