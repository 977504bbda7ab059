"""The submission files of EXIST 2021 and 2022: for each task, a line for each post."""

from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from exist_ensemble.data.posts import Post
from exist_ensemble.prediction import Prediction, named


def write_files(
    draft_of: Callable[[str], Path],
    year: int,
    names: Collection[str],
    answered: Iterable[tuple[Post, Prediction]],
) -> None:
    """`draft_of` gives the path to write, from the start of a file's name."""
    files: dict[str, TextIO] = {}
    with ExitStack() as opened:
        for post, prediction in answered:
            for task in names:
                if task not in files:
                    file = draft_of(task).open("w", encoding="utf-8", newline="")
                    files[task] = opened.enter_context(file)
                answer = ",".join(named(prediction.labels[task]))
                files[task].write(f"EXIST{year}\t{post.id}\t{answer}\n")
