"""Rebuild the ready model. Each step keeps its result in WORK, so a stopped build continues."""

import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import typer

from exist_ensemble.data.noise import CHANGES, with_noise
from exist_ensemble.inference.model import READY
from ready import sources, targets
from ready.sources import COLUMNS
from ready.splices import spliced
from ready.vocabulary import save_trimmed

HERE = Path(__file__).parent.resolve()
TEACHER = ("--recipe", "edos-large", "--set", "members.sexist-only=null", "--run", "teacher")
SPLICES = 16_000
SHORT_WORDS = 14


def main(data: Path, work: Path, out: Path = READY) -> None:
    """DATA holds edos/, reddit/ and goemotions/, as docs/ready-model.md describes them."""
    work.mkdir(parents=True, exist_ok=True)
    _run(work, "train", (data / sources.EDOS_FILE).resolve(), *TEACHER)
    posts = _training_posts(data, work)
    if not (backbone := work / "trimmed-minilm").exists():
        save_trimmed([*posts.text.unique(), *sources.goemotions(data)], backbone)
    _save(sources.edos(data, "dev")[COLUMNS], work / "validation.jsonl")
    student = ("--recipe", HERE / "student.yaml", "--run", "student")
    _run(work, "train", _save(posts, work / "training.jsonl"), *student)

    shutil.rmtree(work / "exported", ignore_errors=True)
    _run(work, "export", "--run", "student", "--out", "exported")
    streams = {
        "comments": sources.comments(data),
        "edos": sources.edos(data, "train"),
        "written": sources.written("train"),
    }
    files = (_save(own[COLUMNS[:2]], work / f"{name}-posts.jsonl") for name, own in streams.items())
    _run(work, "first-pass", *files, "--run", "exported")
    shutil.copyfile(HERE / "card.md", work / "exported/README.md")
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(work / "exported", out, ignore=shutil.ignore_patterns(".*"))


def _training_posts(data: Path, work: Path) -> pd.DataFrame:
    """One epoch's posts with their targets. A source is repeated to give it more weight."""
    labelled = sources.edos(data, "train")
    edos = _with_teacher(labelled, work / "edos.jsonl")
    others = pd.concat([sources.short_reddit(data), sources.unlabelled(data)])
    others = _with_teacher(others, work / "others.jsonl")
    splices = _with_teacher(spliced(labelled, SPLICES), work / "splices.jsonl")
    written = sources.written("train")
    # The tightest pairs are the hardest to learn and the cheapest to repeat.
    tight = written[written.family.str.contains("short")]
    rest = (written, written, tight, tight, _misspelt(written), sources.everyday(data))
    return pd.concat([edos, edos, edos, others, others, splices, *map(targets.smoothed, rest)])


def _with_teacher(posts: pd.DataFrame, file: Path) -> pd.DataFrame:
    if not (answers := file.with_stem(f"{file.stem}-answers")).exists():
        asked = _save(posts.assign(text=sources.with_edos_masks(posts.text))[COLUMNS[:2]], file)
        _run(file.parent, "predict", asked, "--run", "teacher", "--out", answers.name)
    scores = pd.read_json(answers, lines=True).label_category_scores
    return targets.with_teacher(
        posts.reindex(columns=COLUMNS), np.array([[*row.values()] for row in scores])
    )


def _misspelt(posts: pd.DataFrame) -> pd.DataFrame:
    """One more noisy copy of each short post, where a single word decides the label."""
    short, random = posts[posts.text.str.split().str.len() <= SHORT_WORDS], Random(0)
    noisy = (with_noise(text, [*CHANGES], random.randint(1, 3), random) for text in short.text)
    return short.assign(text=list(noisy))


def _save(table: pd.DataFrame, path: Path) -> str:
    table.to_json(path, orient="records", lines=True)
    return path.name


def _run(work: Path, *arguments: object) -> None:
    """In `work`, so that the run records no path of this machine."""
    command = [sys.executable, "-m", "exist_ensemble", *map(str, arguments)]
    subprocess.run(command, cwd=work, check=True)


if __name__ == "__main__":
    typer.run(main)
