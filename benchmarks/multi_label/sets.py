"""Lay out a real data set as train, validation, test, unlabelled and negatives files.

`data` holds the folders goemotions, edos, exist2021, exist2023 and exist2024 as distributed, with
GoEmotions as `post` and `labels` tables. No validation or test text is left in any other file.
"""

import csv
import json
import random
from collections.abc import Sequence
from pathlib import Path

import typer

from exist_ensemble.data.posts import read_input
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.recipe import Normalisation

Rows = list[tuple[str, str]]


def goemotions(data: Path) -> dict[str, Rows]:
    files = {"train": "train", "validation": "dev", "test": "test", "unlabelled": "unlabelled"}
    rows = {name: read_rows(data / f"goemotions/{file}.tsv") for name, file in files.items()}
    return rows | {"negatives": read_rows(data / "edos/edos_labelled_aggregated.csv")}


def exist2024(data: Path) -> dict[str, Rows]:
    def english(file: str) -> dict[str, str]:
        tweets = json.loads((data / file).read_bytes())
        return {id_: tweet["tweet"] for id_, tweet in tweets.items() if tweet["lang"] == "en"}

    def labelled(file: str, split: str) -> Rows:
        texts = english(f"exist2024/{file}")
        gold = data / f"exist2024/golds/EXIST2024_{split}_task3_gold_hard.json"
        items = json.loads(gold.read_bytes())
        return [(texts[i["id"]], ",".join(i["value"])) for i in items if i["id"] in texts]

    training = labelled("EXIST2024_training_texts.json", "training")
    random.Random(22).shuffle(training)
    earlier = read_input(data / "exist2021/EXIST2021_training.tsv").records
    unlabelled = [r.cells["text"] for r in earlier if r.cells["language"] == "en"]
    unlabelled += english("exist2023/EXIST2023_test_clean.json").values()
    held_out = round(0.15 * len(training))
    return {
        "train": training[held_out:],
        "validation": training[:held_out],
        "test": labelled("EXIST2024_dev.json", "dev"),
        "unlabelled": [(text, "") for text in unlabelled],
        "negatives": read_rows(data / "goemotions/unlabelled.tsv"),
    }


def read_rows(path: Path) -> Rows:
    records = read_input(path, ["finegrained"]).records
    return [(record.cells["text"], record.cells.get("finegrained", "")) for record in records]


def write_rows(path: Path, rows: Sequence[tuple[str, str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([("post", "labels"), *rows])
    return path


def main(data: Path, out: Path) -> None:
    for source in (goemotions, exist2024):
        rows, folder = source(data), out / source.__name__
        folder.mkdir(parents=True, exist_ok=True)
        taken: set[str] = set()
        for name in ("test", "validation", "train", "unlabelled", "negatives"):
            keys = [normalise(text, Normalisation()).casefold() for text, _ in rows[name]]
            kept = [row for row, key in zip(rows[name], keys, strict=True) if key not in taken]
            taken |= {*keys}
            print(write_rows(folder / f"{name}.tsv", kept), len(kept))


if __name__ == "__main__":
    typer.run(main)
