"""How often a submission calls a harmless post sexist, by whether it mentions women or feminism."""

import json
import re
from collections import defaultdict
from pathlib import Path

import typer
from scipy.stats import binomtest

from exist_ensemble.data.files.answer_files import read_answer_files
from exist_ensemble.data.labels.columns import read_labels
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.tasks import TASKS

TOPICS = {  # a post belongs to the first that it matches
    "feminism": re.compile(r"\bfeminis", re.IGNORECASE),
    "women": re.compile(r"\b(?:wom[ae]n|girls?|mujer(?:es)?|chicas?)\b", re.IGNORECASE),
    "neither": re.compile(""),
}


def main(submission: Path, gold: Path) -> None:
    table, task = read_input(gold), TASKS["task1"]
    submitted = read_answer_files(submission)[task.name]
    answers = dict(zip(submitted.ids(), read_labels(submitted, task), strict=True))
    flagged = defaultdict(list)
    for post, label in zip(posts_of(table), read_labels(table, task), strict=True):
        if label == "non-sexist":
            topic = next(name for name, words in TOPICS.items() if words.search(post.text))
            flagged[topic].append(answers[post.id] == "sexist")
    print(json.dumps({topic: _rate(flags) for topic, flags in sorted(flagged.items())}, indent=2))


def _rate(flags: list[bool]) -> dict[str, float]:
    test = binomtest(sum(flags), len(flags))
    figures = zip(("rate", "low", "high"), (test.statistic, *test.proportion_ci()), strict=True)
    return {"posts": len(flags)} | {name: round(float(value), 3) for name, value in figures}


if __name__ == "__main__":
    typer.run(main)
