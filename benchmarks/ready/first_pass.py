"""The ready model with and without its first pass, as whole processes, and the flags it keeps."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import typer

from benchmarks.processes import measure
from benchmarks.ready.accuracy import exist_tweets, share
from exist_ensemble.inference.model import READY
from ready import sources


def main(data: Path, run: Path = READY) -> None:
    sets = {
        "goemotions dev and test": sources.goemotions(data, "dev", "test").text,
        "offendes test": sources.offendes(data, "test").text,
        "exist2024 dev": exist_tweets(data, "dev").text,
    }
    print(json.dumps({name: _compared(texts, run) for name, texts in sets.items()}, indent=2))


def _compared(texts: pd.Series, run: Path) -> dict[str, object]:
    seconds, answers = [], []
    with TemporaryDirectory() as folder:
        file, out = Path(folder, "posts.csv"), Path(folder, "answers.csv")
        texts.to_frame("text").to_csv(file, index=False)
        command = ["exist_ensemble", "predict", file, "--run", run]
        for flags in ([], ["--first-pass"]):
            seconds.append(measure(*command, "--out", out, *flags).seconds)
            answers.append(pd.read_csv(out))
    whole, quick = (each.sexist == "yes" for each in answers)
    sure = answers[0]["sexist_scores.yes"] > 0.8
    return {
        "posts": len(texts),
        "seconds": seconds,
        "times_as_fast": seconds[0] / seconds[1],
        "still_flagged": share(quick[whole]),
        "still_flagged_of_those_above_0.8": share(quick[sure]),
    }


if __name__ == "__main__":
    typer.run(main)
