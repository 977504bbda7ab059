"""The posts that a run gets most wrong, and the words that its mistakes have in common."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, product

import numpy as np

from exist_ensemble.data.text.normalise import wording
from exist_ensemble.report.blocks import Block, Grid
from exist_ensemble.report.data import ReportData
from exist_ensemble.scoring.aligned import AlignedLabels

_SHOWN = 10
_CHARACTERS = 600
_FEWEST_POSTS = 3
_LEAST_Z = 1.645  # one-sided, at 5%


def mistakes(data: ReportData, aligned: AlignedLabels) -> Iterator[Block]:
    task, rows = aligned.task, aligned.labelled(data.rows)
    gold, answered = aligned.gold.hard[rows], aligned.predicted.hard[rows]
    texts = [data.posts[row].text for row in rows]
    extra = answered & ~gold
    sureness = (aligned.predicted.soft[rows] * extra).max(axis=1)
    worst = [n for n in np.argsort(-sureness, kind="stable")[:_SHOWN] if extra[n].any()]
    if worst:
        yield Grid(
            "confident-errors",
            "The most confident errors. Some will be errors in the gold labels.",
            ["Post", "Id", "Gold", "Answer", "Score"],
            [
                [
                    texts[n][:_CHARACTERS] + "…" * (len(texts[n]) > _CHARACTERS),
                    data.posts[rows[n]].id,
                    *(", ".join(compress(task.labels, side[n])) for side in (gold, answered)),
                    f"{sureness[n]:.2f}",
                ]
                for n in worst
            ],
            quotes_posts=True,
        )
    if len(task.labels) > 2 and not task.multi_label:
        return
    first = task.first_class if task.multi_label else 1
    has, got = gold[:, first:], answered[:, first:]
    kinds = {
        "false positives": ((got & ~has).any(axis=1), ~has.all(axis=1)),
        "false negatives": ((has & ~got).any(axis=1), has.any(axis=1)),
    }
    languages = data.languages[rows]
    # Across languages, the weaker one's commonest words would top every list.
    for (kind, (wrong, possible)), language in product(kinds.items(), np.unique(languages)):
        sides = (np.flatnonzero(s & (languages == language)) for s in (wrong, possible & ~wrong))
        if words := over_represented(*([texts[n] for n in side] for side in sides)):
            yield Grid(
                f"{kind.replace(' ', '-')}-{language}",
                f"The words most over-represented in {kind} ({language}), beside that language's "
                "posts answered rightly.",
                ["Word", f"In {kind}", "In the others"],
                [[word, f"{ours:.1%}", f"{theirs:.1%}"] for word, ours, theirs in words],
                quotes_posts=True,
            )


def over_represented(ours: Sequence[str], theirs: Sequence[str]) -> list[tuple[str, float, float]]:
    """Words with their share of each side's posts, by the z-score of their log odds ratio.

    The odds are against a side's other words, so that longer posts do not favour every word.
    """
    first, second = (
        Counter(w for t in side for w in {*wording(t).split()}) for side in (ours, theirs)
    )
    totals = first.total(), second.total()

    def z_score(word: str) -> float:
        counts = first[word], totals[0] - first[word], second[word], totals[1] - second[word]
        a, b, c, d = (count + 0.5 for count in counts)
        return math.log(a * d / (b * c)) / math.sqrt(1 / a + 1 / b + 1 / c + 1 / d)

    common = sorted(word for word, count in first.items() if count >= _FEWEST_POSTS and theirs)
    best = sorted((word for word in common if z_score(word) > _LEAST_Z), key=z_score, reverse=True)
    shares = ((word, first[word] / len(ours), second[word] / len(theirs)) for word in best)
    return [each for each in shares if each[1] > each[2]][:_SHOWN]
