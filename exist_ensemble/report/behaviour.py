"""Behavioural tests: how often a run flags each kind of post, on families that no model learns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.data.text.noise import CHANGES, with_noise
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.inference.loop import answer_every
from exist_ensemble.inference.predictor import Predictor
from exist_ensemble.report.blocks import Block, Grid
from exist_ensemble.scoring.bootstrap import Rows, intervals

BEHAVIOUR_FILE = Path(__file__).with_name("behaviour.tsv")

_MISSPELT_WORDS = 2
_ROWS = {
    "Plain sexism": ("explicit",),
    "The same, misspelt": ("misspelt",),
    "Implicit or benevolent sexism": ("implicit", "benevolent"),
    "Negated sexism": ("negation",),
    "An objection that quotes it": ("objection",),
    "A report of sexism": ("report",),
    "A neutral or positive mention of women": ("neutral", "positive"),
    "Feminist talk": ("feminist",),
    "Swearing or abuse with no sexism": ("swearing", "abuse"),
    "The same sentence about another subject": ("other subject",),
}
_SEXIST_ROWS = 3  # the first ones
_SEXIST_LABELS = {"sexist", "yes"}


@dataclass(frozen=True)
class _Answered:
    """One language's posts."""

    families: NDArray[np.intp]
    kinds: NDArray[np.str_]
    flagged: NDArray[np.bool_]

    def rates(self, families: Rows) -> dict[str, float]:
        weights = np.bincount(families, minlength=self.families.max() + 1)[self.families]
        counts = {name: weights * np.isin(self.kinds, kinds) for name, kinds in _ROWS.items()}
        return {name: own @ self.flagged / own.sum() for name, own in counts.items() if own.any()}


def flagged_shares(predictor: Predictor) -> dict[str, dict[str, dict[str, float]]]:
    """By language and kind of post. A family's posts are alike, so families are resampled."""
    task, random = predictor.manifest.trained[0], Random(0)
    if task.multi_label or len(task.labels) != 2 or task.labels[1].lower() not in _SEXIST_LABELS:
        return {}
    posts = posts_of(read_input(BEHAVIOUR_FILE, ()))
    posts += [
        replace(
            post,
            text=with_noise(post.text, [*CHANGES], _MISSPELT_WORDS, random),
            given={**post.given, "kind": "misspelt"},
        )
        for post in posts
        if post.given["kind"] == "explicit"
    ]
    shares = {}
    for language in filter(predictor.reads_text, predictor.manifest.languages):
        if own := [post for post in posts if post.language == language]:
            answers = answer_every(predictor, own, Need.LABELS)
            families, kinds = np.array([[p.given[key] for p in own] for key in ("family", "kind")])
            names, numbers = np.unique(families, return_inverse=True)
            flagged = np.array([each.labels[task.name] == task.labels[1] for each in answers])
            shares[language] = intervals(
                _Answered(numbers, kinds, flagged).rates, np.arange(len(names))
            )
    return shares


def behaviour(predictor: Predictor) -> Iterator[Block]:
    def cell(share: dict[str, float]) -> str:
        return f"{share['value']:.0%} ({share['low']:.0%} to {share['high']:.0%})"

    if shares := flagged_shares(predictor):
        yield Grid(
            "flagged",
            "The share flagged of model-written, model-labelled posts, in 80 families a language. "
            "EXIST's labels count objections and reports as sexist, so its runs should flag those.",
            ["Kind of post", "Itself sexist", *shares],
            [
                [
                    name,
                    "Yes" if n < _SEXIST_ROWS else "No",
                    *(cell(s[name]) for s in shares.values()),
                ]
                for n, name in enumerate(_ROWS)
            ],
        )
