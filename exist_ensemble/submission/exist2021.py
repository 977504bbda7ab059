"""The submission files of EXIST 2021 and 2022: for each task, a line for each post."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from exist_ensemble.data.posts import Post
from exist_ensemble.files import atomic_write
from exist_ensemble.prediction import Prediction, named


def write_files(
    folder: Path, year: int, run: str, answered: Iterable[tuple[Post, Prediction]], work: Path
) -> list[Path]:
    """`run` is the team and the run number, with which the files' names end."""
    files: dict[str, TextIO] = {}
    with ExitStack() as opened:
        for post, prediction in answered:
            for task, answer in prediction.labels.items():
                if task not in files:
                    draft = opened.enter_context(
                        atomic_write(folder / f"{task}_{run}", beside=work)
                    )
                    files[task] = opened.enter_context(
                        draft.open("w", encoding="utf-8", newline="")
                    )
                files[task].write(f"EXIST{year}\t{post.id}\t{','.join(named(answer))}\n")
    return [folder / f"{task}_{run}" for task in files]
