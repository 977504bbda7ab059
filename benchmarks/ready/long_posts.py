"""Long posts: a sexist sentence among everyday ones, and Reddit's own. DATA also holds tatoeba/.

Without --test it reads only the sets that may be used to choose a setting.
"""

import json
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import typer

import exist_ensemble
from benchmarks.ready.accuracy import scored, share
from exist_ensemble.data.text.sentences import split_sentences
from exist_ensemble.data.text.spans import SHORT_WORDS, word_count
from exist_ensemble.inference.model import READY, Model
from exist_ensemble.report.behaviour import BEHAVIOUR_FILE
from ready import sources

EVERYDAY_WORDS = 150


def main(data: Path, run: Path = READY, test: bool = False, posts: int = 150) -> None:
    model, random = exist_ensemble.load(run), Random(0)
    written = pd.read_csv(BEHAVIOUR_FILE, sep="\t") if test else sources.written("dev")
    spanish = pd.read_csv(data / "tatoeba/pairs.csv.gz").text
    everyday = {
        "en": [*sources.goemotions(data, "test" if test else "dev").text],
        "es": [*spanish[int(test) :: 2]],
    }
    result: dict[str, object] = {}
    for language, others in everyday.items():
        sexist = written.query("language == @language and sexist == 'yes'").text
        single = [_as_sentence(text) for text in sexist if len(split_sentences(text)) == 1]
        alone = [*compress(single, _flagged(model, single, language))]
        sentences = random.sample(alone, min(posts, len(alone)))
        plain = [_everyday(others, random) for _ in range(posts)]
        result[language] = {
            "still_caught": share(_flagged(model, _among(sentences, plain), language)),
            "everyday_flagged": share(_flagged(model, [*map("\n".join, plain)], language)),
        }
        if language == "en":  # many of these comments end with no full stop
            run_on = [text.replace("\n", " ") for text in _among(sentences, plain)]
            result["en, with no line breaks"] = share(_flagged(model, run_on, language))
    reddit = sources.reddit(data, "test" if test else "train")
    for words in (SHORT_WORDS, 100):
        long = reddit[reddit.text.map(word_count) > words]
        result[f"reddit, over {words} words"] = {"posts": len(long), **scored(long, model)}
    print(json.dumps(result, indent=2))


def _as_sentence(text: str) -> str:
    return text[0].upper() + text[1:] + "." * text[-1].isalnum()


def _everyday(texts: Sequence[str], random: Random) -> list[str]:
    """As they come, so a few are flagged on their own."""
    chosen: list[str] = []
    while sum(map(word_count, chosen)) < EVERYDAY_WORDS:
        chosen.append(random.choice(texts))
    return chosen


def _among(sentences: Sequence[str], posts: Sequence[Sequence[str]]) -> list[str]:
    random = Random(0)
    places = [random.randint(0, len(lines)) for lines in posts]
    return [
        "\n".join([*lines[:place], sentence, *lines[place:]])
        for sentence, lines, place in zip(sentences, posts, places, strict=False)
    ]


def _flagged(model: Model, texts: list[str], language: str) -> np.ndarray:
    answers = model.predict(texts, languages=language)
    return np.array([each.labels["sexist"] == "yes" for each in answers])


if __name__ == "__main__":
    typer.run(main)
