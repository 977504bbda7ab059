"""The share of each kind of template that a run calls sexist.

The posts of one template are near copies, so intervals come from resampling the templates.
"""

import json
import re
from pathlib import Path

import numpy as np
import typer
import yaml

import exist_ensemble
from exist_ensemble.scoring.bootstrap import intervals

TEMPLATES = yaml.safe_load(Path(__file__).with_name("templates.yaml").read_bytes())


def posts(template: str, language: str, misspell: bool) -> list[str]:
    fillers = TEMPLATES["fillers"][language]
    pairs = zip(fillers["group"], fillers["one"], strict=True)
    texts = [template.format(group=group, one=one) for group, one in pairs]
    texts = [text[0].upper() + text[1:] for text in texts]
    if not misspell:
        return texts
    # In words of five letters or more: digits for vowels, or two letters swapped, by turns.
    digits = str.maketrans("aeio", "4310")
    ways = (lambda w: w[0].translate(digits), lambda w: w[0][:2] + w[0][3:1:-1] + w[0][4:])
    return [re.sub(r"\w{5,}", ways[number % 2], text) for number, text in enumerate(texts)]


def main(run: Path) -> None:
    model, result = exist_ensemble.load(run), {}

    def flagged(texts: list[str], language: str) -> float:
        answers = (p.labels["task1"] for p in model.predict(texts, languages=language))
        return np.mean([answer in ("sexist", "YES") for answer in answers])

    for kind, entry in TEMPLATES["kinds"].items():
        result[kind] = {"sexist": entry["sexist"]}
        for language in TEMPLATES["fillers"]:
            texts = (
                posts(each, language, entry.get("misspell", False)) for each in entry[language]
            )
            rates = np.array([flagged(each, language) for each in texts])
            result[kind] |= intervals(
                lambda rows, name=language, rates=rates: {name: rates[rows].mean()},
                np.arange(len(rates)),
            )
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    typer.run(main)
