"""What yes-or-no labels from POOL gain the ready model on TEST, and what share it then flags.

TRUTH is COLUMN=VALUE for a sexist post. Each seed adapts to a random sample that says so, and to
as many sexist posts as others. --split names a column that says train or test.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import typer
from sklearn.metrics import accuracy_score, f1_score

import exist_ensemble
from exist_ensemble.data.text.normalise import wording


def read(file: Path, truth: str, split: str, part: str) -> pd.DataFrame:
    posts, (column, _, value) = pd.read_csv(file, sep=None, engine="python"), truth.partition("=")
    posts = posts[posts[split] == part] if split else posts
    return posts.assign(sexist=posts[column] == value).filter(["text", "language", "sexist"])


def scores(run: Path | None, posts: pd.DataFrame) -> dict[str, float]:
    flagged = exist_ensemble.load(run).predict_frame(posts)["sexist"] == "yes"
    found = {"flagged": flagged.mean(), "accuracy": accuracy_score(posts["sexist"], flagged)}
    found["macro_f1"] = f1_score(posts["sexist"], flagged, average="macro")
    return {name: round(value, 4) for name, value in found.items()}


def main(
    pool: Path,
    test: Path,
    truth: str,
    split: str = "",
    size: int = 300,
    seeds: int = 1,
    tested: int = 1500,
) -> None:
    known, unseen = read(pool, truth, split, "train"), read(test, truth, split, "test")
    known = known[~known["text"].map(wording).isin(unseen["text"].map(wording))]
    unseen = unseen.sample(min(tested, len(unseen)), random_state=0)
    whole = {"labels": "none", "posts": len(unseen), "true": round(unseen["sexist"].mean(), 4)}
    print(json.dumps(whole | scores(None, unseen)), flush=True)
    for seed in range(seeds):
        samples = {
            "half of each": known.groupby("sexist").sample(size // 2, random_state=seed),
            "random": known.sample(size, random_state=seed).assign(drawn="at random"),
        }
        for name, labelled in samples.items():
            with TemporaryDirectory() as folder:
                try:
                    found = scores(exist_ensemble.adapt(labelled, run=Path(folder, "run")), unseen)
                except exist_ensemble.ExistError as error:
                    found = {"refused": error.cause}
            print(json.dumps({"labels": name, "seed": seed} | found), flush=True)


if __name__ == "__main__":
    typer.run(main)
