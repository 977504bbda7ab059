"""What yes-or-no corrections gain a run of one member, for chosen posts and for random ones.

POOL and TEST are labelled EXIST 2021 files. Each is read by the member once, into the folder WORK,
which also gets its answers. Each seed then draws from POOL, fits as `train --from` does, and is
scored on TEST.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import matplotlib
import numpy as np
import typer
from matplotlib.figure import Figure

from benchmarks.shares.simulation import Simulation
from exist_ensemble.analysis.answers import open_answers
from exist_ensemble.analysis.selection import instructive
from exist_ensemble.analysis.sheet import write_rows
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.normalise import normalise, wording
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.ensemble.vote import MemberProbabilities
from exist_ensemble.inference.model import READY, usable_manifest
from exist_ensemble.models.correction import Features, Prior, corrected, fit_correction
from exist_ensemble.report.figures import STYLE
from exist_ensemble.scoring.metrics import overall
from exist_ensemble.training.correcting import member_features

SIZES = (100, 300, 1000)


@dataclass(frozen=True)
class Posts:
    answers: Path
    texts: list[str]
    gold: np.ndarray
    features: Features


class OneMember:
    def __init__(self, run: Path) -> None:
        self.run, self.manifest = run, usable_manifest(run)
        [self.group], self.task = self.manifest.groups.values(), self.manifest.trained[0]
        [self.member] = self.manifest.members_of([self.task.name])
        self.rule = self.group.rule(self.task.name)

    def read(self, file: Path, work: Path) -> Posts:
        posts, kept = posts_of(read_input(file)), work / f"{file.stem}.npz"
        if not kept.exists():
            work.mkdir(parents=True, exist_ok=True)
            found = member_features(self.run, self.manifest, self.group, [self.member], posts)
            [(_, _, features)] = found
            np.savez(kept, logits=features.logits, states=features.states)
        texts = [normalise(post.text, self.member.spec.normalisation) for post in posts]
        with np.load(kept) as arrays:
            features = Features.of(arrays["logits"], arrays["states"][:, None], texts)
        answers, name, labels = self.answers(features), self.task.name, self.task.labels
        header = ["id", "language", name, *(f"{name}_scores.{label}" for label in labels)]
        rows = [
            [
                place,
                p.language,
                labels[winner],
                *scores,
                p.text,
                p.given["source"],
                p.given["task1"],
            ]
            for place, (p, winner, scores) in enumerate(
                zip(posts, answers.winners, answers.scores.tolist(), strict=True)
            )
        ]
        write_rows(table := kept.with_suffix(".csv"), [[*header, "text", "source", "gold"], *rows])
        return Posts(table, texts, np.array([row[-1] == "sexist" for row in rows], int), features)

    def answers(self, features: Features):
        head = self.member.head
        own = head.for_task(self.task, head.probabilities(features.logits))
        return self.rule.answers(MemberProbabilities("en", [self.member.voter], own[None]))

    def adapted(self, pool: Posts, rows: np.ndarray, test: Features, prior: Prior) -> Features:
        head, seen = self.member.head, (pool.features[rows], np.eye(2)[pool.gold[rows]])
        correction = fit_correction(head, self.task, self.rule, *seen, prior)
        return corrected(head, {self.task.name: correction}, test)

    def scores(self, features: Features, gold: np.ndarray) -> dict[str, float]:
        return overall(gold, self.answers(features).winners, range(2))


def drawn(pool: Posts, way: str, size: int, barred: set[str], seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    if way == "random":
        allowed = [row for row in range(len(pool.gold)) if str(row) not in barred]
        return random.choice(allowed, size, replace=False)
    rows = instructive(open_answers(pool.answers, None, ReadOptions()), size, "", barred, random)
    return np.array([int(row.id) for row in rows])


def plot(found: dict, image: Path) -> None:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(5.4, 3.2), reading="constrained")
        axes = figure.add_subplot(xscale="log", xlabel="Corrections")
        for way, nudge in (("chosen", 0.97), ("random", 1.03)):
            gains = 100 * (np.array([*found[way].values()]) - found["before"])
            [line] = axes.plot(np.multiply(SIZES, nudge), gains.mean(axis=1), label=f"{way} posts")
            axes.plot(np.multiply(SIZES, nudge), gains, ".", color=line.get_color(), linestyle="")
        axes.axhline(0, color="grey", linewidth=0.8)
        axes.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
        axes.set_xticks([], minor=True)
        axes.set_ylabel("Points of accuracy gained; a dot a seed")
        axes.legend(frameon=False)
        figure.savefig(image, dpi=130)


def main(
    pool: Path, test: Path, work: Path, image: Path, run: Path = READY, seeds: int = 5
) -> None:
    model = OneMember(run)
    known, unseen = model.read(pool, work), model.read(test, work)
    tested = {*map(wording, unseen.texts)}
    barred = {str(row) for row, text in enumerate(known.texts) if wording(text) in tested}

    def accuracy(way: str, size: int, seed: int) -> float:
        after = model.adapted(
            known, drawn(known, way, size, barred, seed), unseen.features, Prior()
        )
        return round(model.scores(after, unseen.gold)["accuracy"], 4)

    found = {"before": round(model.scores(unseen.features, unseen.gold)["accuracy"], 4)}
    for way in ("chosen", "random"):
        found[way] = {size: [accuracy(way, size, seed) for seed in range(seeds)] for size in SIZES}
    rows = drawn(known, "chosen", SIZES[-1], barred, seed=0)
    scores = model.answers(model.adapted(known, rows, unseen.features, Prior())).scores[:, 1]
    whole = Simulation(unseen.gold, scores, size=300).of()
    found["intervals after the most chosen"] = asdict(whole) | {"narrower": whole.narrower}
    print(json.dumps(found))
    plot(found, image)


if __name__ == "__main__":
    typer.run(main)
