"""A member without a backbone: logistic regression on the TF-IDF of words and of characters.

It is weaker than an encoder, but it learns slang and misspellings that pretraining never met, so
its mistakes are different ones.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from exist_ensemble.ensemble.head import TINY, Head
from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError, first_line, listed
from exist_ensemble.models.fitted import (
    Epoch,
    Fit,
    Fitted,
    MemberSplit,
    TrainingData,
    Validation,
    validation_scores,
)
from exist_ensemble.models.kind import Kind, Runtime

# Saved members depend on these.
_VIEWS = {"word": (1, 2), "char_wb": (2, 5)}
_MAX_CHARACTERS = 10_000
_TERMS, _WEIGHTS = "ngrams.json", "ngrams.safetensors"

_INVERSE_PENALTY = 4


class TfIdf(Kind):
    is_cheap = True

    def prepare(self, data: TrainingData) -> Fit:
        return lambda split, _: _fit(data.texts, split)

    def runtime(self, members: Sequence[Member]) -> Runtime:
        return _Runtime()


@dataclass(frozen=True)
class _Linear:
    views: Mapping[str, TfidfVectorizer]
    weight: NDArray[np.float32]
    """Features x classes."""
    bias: NDArray[np.float32]

    def logits(self, features: Any) -> NDArray[np.float64]:
        return np.asarray(features @ self.weight + self.bias, np.float64)

    def save(self, folder: Path, classes: Sequence[str]) -> None:
        folder.mkdir(parents=True)
        terms = {name: view.get_feature_names_out().tolist() for name, view in self.views.items()}
        (folder / _TERMS).write_text(json.dumps({"labels": classes, **terms}))
        rarities = {name: view.idf_ for name, view in self.views.items()}
        save_file({"weight": self.weight, "bias": self.bias, **rarities}, folder / _WEIGHTS)


def _fit(texts: Mapping[int, str], split: MemberSplit) -> Fitted:
    member, head = split.member, split.member.head
    rows = list(dict.fromkeys([*split.training, *split.validation, *split.held_out]))
    own = [texts[row][:_MAX_CHARACTERS] for row in split.training]
    try:
        views = {name: _view(name, min_df=2).fit(own) for name in _VIEWS}
        features = _features(views, [texts[row] for row in rows])
        model = _Linear(
            views, *_regress(features[: len(own)], _weights(head, split.training), head)
        )
    except ValueError as error:
        raise ExistError(
            f"{member.path} has too little to learn from: {first_line(error)} Add rows, or leave "
            f"it out with --set members.{member.spec.name}=null."
        ) from error
    by_row = dict(zip(rows, model.logits(features), strict=True))

    def logits(rows: Iterable[int]) -> NDArray[np.float64]:
        return np.array([by_row[row] for row in rows])

    def loss(targets: Mapping[int, Any]) -> float:
        given = head.probabilities(logits(targets))
        likelihoods = np.maximum(np.stack([given, 1 - given], axis=1), TINY)
        return float(-(_weights(head, targets) * np.log(likelihoods)).sum() / len(targets))

    targets = np.array(list(split.validation.values()))
    epoch = validation_scores(head, logits(split.validation), targets)
    epoch |= {"epoch": 1, "training_loss": loss(split.training), "loss": loss(split.validation)}
    sizes = {"training_rows": len(split.training), "validation_rows": len(split.validation)}
    validation = Validation(**epoch, **sizes, history=(Epoch(**epoch),))
    probabilities = head.probabilities(logits(split.held_out))
    return Fitted(partial(model.save, classes=head.classes), validation, probabilities)


def _weights(head: Head, targets: Mapping[int, Any]) -> NDArray[np.float64]:
    """Each row's target as `Head.target` gives it, even where it is a class's number."""
    given = np.array(list(targets.values()))
    if given.ndim > 1:
        return given
    chosen = np.eye(len(head.classes))[given]
    return np.stack([chosen, 0 * chosen], axis=1)


def _regress(
    features: Any, targets: NDArray[np.float64], head: Head
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The weight and bias of every output. A sigmoid is a choice between against and for."""
    columns = []
    for section in head.sections:
        own = targets[:, :, section.outputs]
        if section.multi_label:
            pairs = (_choice(features, pair) for pair in own[:, ::-1].transpose(2, 0, 1))
            columns += [np.diff(pair) for pair in pairs]
        else:
            columns.append(_choice(features, own[:, 0]))
    both = np.hstack(columns).astype(np.float32)
    return both[:-1], both[-1]


def _choice(features: Any, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """(Features, then the bias) x classes. A row counts towards each class by its weight."""
    rows, classes = np.nonzero(weights)
    regression = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000)
    regression.fit(features[rows], classes, sample_weight=weights[rows, classes])
    fitted = np.zeros((features.shape[1] + 1, weights.shape[1]))
    # Of two classes, scikit-learn scores the second alone. It leaves out one that has no rows.
    fitted[-1] = np.where(weights.any(axis=0), 0, -30)
    scored = regression.classes_[-len(regression.coef_) :]
    fitted[:, scored] = np.vstack([regression.coef_.T, regression.intercept_])
    return fitted


class _Runtime(Runtime):
    limit = f"{_MAX_CHARACTERS:,} characters"

    def __init__(self) -> None:
        self._models: dict[Member, _Linear] = {}

    def load(self, member: Member, folder: Path) -> None:
        terms, saved = json.loads((folder / _TERMS).read_bytes()), load_file(folder / _WEIGHTS)
        if terms["labels"] != list(member.head.classes):
            raise ValueError(f"its labels are not {listed(member.head.classes)}.")
        views = {name: _view(name, vocabulary=terms[name]) for name in _VIEWS}
        for name, view in views.items():
            view.idf_ = saved[name]
        self._models[member] = _Linear(views, saved["weight"], saved["bias"])

    def tokenise(self, texts: Sequence[str]) -> tuple[list[list[str]], int]:
        words = [text[:_MAX_CHARACTERS].split() for text in texts]
        return words, sum(len(text) > _MAX_CHARACTERS for text in texts)

    def logits(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        model = self._models[member]
        return model.logits(_features(model.views, [" ".join(batch[row]) for row in rows]))


def _view(name: str, **options: object) -> TfidfVectorizer:
    return TfidfVectorizer(analyzer=name, ngram_range=_VIEWS[name], sublinear_tf=True, **options)


def _features(views: Mapping[str, TfidfVectorizer], texts: Sequence[str]) -> Any:
    cut = [text[:_MAX_CHARACTERS] for text in texts]
    return hstack([view.transform(cut) for view in views.values()], format="csr")
