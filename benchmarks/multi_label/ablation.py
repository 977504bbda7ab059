"""Abburi et al.'s table 2 on one of `sets.py`'s folders: each system's test scores, by seed.

Runs and scores go into that folder, and a system that has its scores there is skipped. The
LSTMs are smaller than the `finegrained` recipe's, so that the table can be made on a laptop.
"""

import json
import logging
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import exist_ensemble
from benchmarks.multi_label.baselines import BASELINES, Split
from benchmarks.multi_label.sets import Rows, read_rows, write_rows
from exist_ensemble.data.splits.unlabelled import shortest
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.ensemble.thresholds import Floats, label_sets
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.models import kind_of
from exist_ensemble.models.batches import TOKENS_PER_BATCH, inference_batches
from exist_ensemble.progress import log
from exist_ensemble.recipe import Unlabelled, load_recipe
from exist_ensemble.scoring.metrics import LabelSets, of_label_sets
from exist_ensemble.tasks import FINEGRAINED

SEEDS = (1, 2, 3)
VALIDATION_ROWS = 1500
UNLABELLED_POSTS = 12_000
CONFIDENT = 0.95
SMALL = {"labels": "data", "hierarchy.lstm_size": 64, "hierarchy.attention_size": 128}
NEURAL = {
    "no-auxiliary": (),
    "topic-p": ("topic_p",),
    "cl-pred": ("cl_pred",),
    "s-det": ("s_det",),
    "l-cor": ("l_cor",),
    "l-unc": ("l_unc",),
    "s-det+topic-p+l-cor": ("s_det", "topic_p", "l_cor"),
}
SYSTEMS = (*BASELINES, "self-training", *NEURAL, "no-adaptation")


class Experiment:
    def __init__(self, folder: Path) -> None:
        self.folder, self.rules = folder, load_recipe(FINEGRAINED).normalisation
        self.rows = {n: read_rows(folder / f"{n}.tsv") for n in ("train", "validation", "test")}
        del self.rows["validation"][VALIDATION_ROWS:]
        self.labels = sorted({label for _, cell in self.rows["train"] for label in cell.split(",")})
        self.train, self.validation, self.test = map(self._split, self.rows.values())
        self._features: dict[tuple[str, ...], Any] = {}

    def answers(self, system: str) -> list[LabelSets]:
        if system in BASELINES:
            baseline = BASELINES[system]
            return [baseline(self.train, self.validation, self.test.texts, s) for s in SEEDS]
        if system in NEURAL:
            runs = [self._train(system, self.rows["train"], NEURAL[system])]
        elif system == "no-adaptation":
            runs = [self._train(system, self.rows["train"], (), {"adaptation": None})]
        else:
            runs = self._self_trained()
        return [label_sets(p) for run in runs for p in self._probabilities(run, self.test.texts)]

    def _self_trained(self) -> list[Path]:
        """One round: each seed learns again, with the unlabelled posts that it is sure of."""
        teachers = self._train("no-auxiliary", self.rows["train"], ())
        posts = (
            normalise(text, self.rules) for text, _ in read_rows(self.folder / "unlabelled.tsv")
        )
        texts = shortest(list(posts), Unlabelled(posts=UNLABELLED_POSTS), "The unlabelled posts")
        adapted = {"backbones.en": teachers / "finegrained/en/seed-1/encoder", "adaptation": None}
        runs = []
        for seed, probabilities in zip(SEEDS, self._probabilities(teachers, texts), strict=True):
            sure = [
                (text, ",".join(np.compress(chosen, self.labels)))
                for text, p, chosen in zip(
                    texts, probabilities, label_sets(probabilities), strict=True
                )
                if p[chosen].mean() > CONFIDENT
            ]
            log.info(f"Seed {seed} is sure of {len(sure)} posts.")
            own = adapted | {"tasks.finegrained.seeds": [seed]}
            runs.append(self._train(f"self-training-{seed}", self.rows["train"] + sure, (), own))
        return runs

    def _train(self, name: str, rows: Rows, on: tuple[str, ...], more: Any = ()) -> Path:
        switches = {key: key in on for keys in NEURAL.values() for key in keys}
        overrides = {f"tasks.finegrained.{key}": value for key, value in (SMALL | switches).items()}
        run = self.folder / "runs" / name
        run.parent.mkdir(exist_ok=True)
        return exist_ensemble.train(
            write_rows(run.with_suffix(".train.tsv"), rows),
            run=run,
            recipe=FINEGRAINED,
            overrides={**overrides, "unlabelled.posts": UNLABELLED_POSTS, **dict(more)},
            validation=write_rows(run.with_suffix(".validation.tsv"), self.rows["validation"]),
            unlabelled=self.folder / "unlabelled.tsv",
            negatives=self.folder / "negatives.tsv" if "s_det" in on else None,
        )

    def _probabilities(self, run: Path, texts: Any) -> Floats:
        """Members x texts x labels. Runs that have the same encoder read a text once."""
        manifest = usable_manifest(run)
        members = manifest.members_of([FINEGRAINED])
        runtime = kind_of(members[0].spec, manifest.groups[FINEGRAINED].recipe).runtime(members)
        for member in members:
            runtime.load(member, run / member.path)
        encoder = next(run.glob("finegrained/en/*/encoder/model.safetensors")).read_bytes()
        if (key := (sha256(encoder).hexdigest(), *texts)) not in self._features:
            self._features[key] = runtime.batch(runtime.tokenise(texts)[0])
        features = self._features[key]
        batches = list(inference_batches(features, TOKENS_PER_BATCH["cpu"]))
        answers = [
            [m.head.probabilities(runtime.logits(features, m, np.array(rows))) for m in members]
            for rows in batches
        ]
        return np.concatenate(answers, axis=1)[:, np.concatenate(batches).argsort()]

    def _split(self, rows: Rows) -> Split:
        labels = [[label in cell.split(",") for label in self.labels] for _, cell in rows]
        return Split([normalise(text, self.rules) for text, _ in rows], np.array(labels))


def main(folder: Path, systems: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    experiment, scores = Experiment(folder), folder / "scores"
    scores.mkdir(exist_ok=True)
    for system in systems or SYSTEMS:
        if system not in SYSTEMS:
            raise typer.BadParameter(f"{system} is not one of {', '.join(SYSTEMS)}.")
        if not (path := scores / f"{system}.json").exists():
            seeds = [of_label_sets(experiment.test.labels, a) for a in experiment.answers(system)]
            path.write_text(json.dumps(seeds))
    done = [system for system in SYSTEMS if (scores / f"{system}.json").exists()]
    results = {system: json.loads((scores / f"{system}.json").read_text()) for system in done}
    (folder / "ablation.json").write_text(json.dumps(results, indent=1) + "\n")
    for system, seeds in results.items():
        values = np.array([list(seed.values()) for seed in seeds]).T
        print(f"| {system} |", *(f"{v.mean():.3f} ± {v.std(ddof=1):.3f} |" for v in values))


if __name__ == "__main__":
    typer.run(main)
