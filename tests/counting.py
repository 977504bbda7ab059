"""A whole kind of member in one file. It counts keywords, and records what it is asked to do."""

import json
from collections import defaultdict

import numpy as np
from pydantic import PositiveFloat

from exist_ensemble.models.fitted import Epoch, Fitted, Validation, validation_scores
from exist_ensemble.models.kind import Kind, Runtime
from exist_ensemble.recipe import Options
from tests.tiny import KEYWORDS

calls = defaultdict(list)
hooks = {}
"""By the name of a call, a function that gets its argument first. It may raise."""


def record(name, argument):
    hooks.get(name, lambda _: None)(argument)
    calls[name].append(argument)


def counts(texts):
    return np.array([[text.split().count(word) for word in KEYWORDS.values()] for text in texts])


class CountingOptions(Options):
    sharpness: PositiveFloat = 9


class Counting(Kind):
    Options = CountingOptions

    def check(self):
        record("check", self.spec.name)

    def prepare(self, data):
        record("prepare", data)

        def fit(split, _):
            record("fit", split)
            head = split.member.head
            classes = np.eye(len(head.classes))[list(split.training.values())]
            features = counts(map(data.texts.get, split.training))
            weight = self.options.sharpness * np.linalg.lstsq(features, classes)[0]
            validation, held_out = (
                counts(map(data.texts.get, rows)) @ weight
                for rows in (split.validation, split.held_out)
            )
            scores = validation_scores(head, validation, np.array([*split.validation.values()]))
            scores |= {"epoch": 1, "loss": 0, "training_loss": 0}
            sizes = {"training_rows": len(classes), "validation_rows": len(validation)}

            def write(folder):
                folder.mkdir()
                (folder / "weight.json").write_text(json.dumps(weight.tolist()))

            kept = Validation(**scores, **sizes, history=[Epoch(**scores)])
            return Fitted(write, kept, head.probabilities(held_out))

        return fit

    def runtime(self, members):
        return CountingRuntime()


class CountingRuntime(Runtime):
    limit = "no limit"

    def __init__(self):
        self.weights = {}

    def load(self, member, folder):
        record("load", member.path)
        self.weights[member] = np.array(json.loads((folder / "weight.json").read_text()))

    def read(self, posts):
        record("read", posts)
        return super().read(posts)

    def tokenise(self, texts):
        record("tokenise", texts)
        return [text.split() for text in texts], []

    def logits(self, batch, member, rows):
        record("logits", logits := counts(" ".join(batch[r]) for r in rows) @ self.weights[member])
        return logits


def texts_read():
    return [text for texts in calls["tokenise"] for text in texts]
