"""Rebuild the ready model. Each step keeps its result in WORK, so a stopped build continues."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import typer

from exist_ensemble.inference.model import READY
from ready import sources, targets
from ready.vocabulary import save_trimmed

HERE = Path(__file__).parent.resolve()


def main(data: Path, work: Path, out: Path = READY, recipe: str = "") -> None:
    """DATA holds the sources that docs/ready-model.md describes.

    With a bundled --recipe, that learns the same posts into WORK/RECIPE, and nothing is replaced.
    """
    work.mkdir(parents=True, exist_ok=True)
    real, written, dev = sources.real(data), sources.written("train"), sources.written("dev")
    is_polar = sources.on_polarity(written)
    first = targets.training_rows(real, written[~is_polar])
    second = targets.second_rows(first, written[is_polar], sources.harmless(data))

    def train(run: str, rows: pd.DataFrame, written_dev: pd.DataFrame, *options: object) -> None:
        validation = pd.concat([sources.edos(data, "dev"), written_dev])[sources.COLUMNS]
        held_out = f"--set=extra.validation={_save(validation, work / f'{run}-validation.jsonl')}"
        _run(work, "train", _save(rows, work / f"{run}.jsonl"), held_out, "--run", run, *options)

    if recipe:
        train(recipe, pd.concat([first, second]), dev, "--recipe", recipe)
        return
    if not (backbone := work / "trimmed-minilm").exists():
        save_trimmed([*real.text, *written.text[~is_polar]], backbone)
    train("student", first, dev[~sources.on_polarity(dev)], "--recipe", HERE / "student.yaml")
    train("second", second, dev, "--recipe", HERE / "second.yaml")

    shutil.rmtree(work / "exported", ignore_errors=True)
    _run(work, "export", "--run", "second", "--out", "exported")
    _run(work, "first-pass", *_first_pass_files(data, work), "--run", "exported")
    shutil.copyfile(HERE / "card.md", work / "exported/README.md")
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(work / "exported", out, ignore=shutil.ignore_patterns(".*"))


def _first_pass_files(data: Path, work: Path) -> list[str]:
    """The everyday comments have the faintest flags. The others show what sexism looks like."""
    posts = {
        "goemotions": sources.goemotions(data, "train", "unlabelled"),
        "offendes": sources.offendes(data, "train"),
        "edos": sources.edos(data, "train").sample(3_000, random_state=0),
        "written": sources.written("train").sample(6_000, random_state=0),
    }
    return [_save(own[["text", "language"]], work / f"{name}.jsonl") for name, own in posts.items()]


def _save(table: pd.DataFrame, path: Path) -> str:
    table.to_json(path, orient="records", lines=True)
    return path.name


def _run(work: Path, *arguments: object) -> None:
    """In `work`, so that the run records no path of this machine."""
    command = [sys.executable, "-m", "exist_ensemble", *map(str, arguments)]
    subprocess.run(command, cwd=work, check=True)


if __name__ == "__main__":
    typer.run(main)
