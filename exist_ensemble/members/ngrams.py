"""A member without a backbone: logistic regression on the TF-IDF of words and of characters.

It is weaker than an encoder, but it learns slang and misspellings that pretraining never met, so
its mistakes are different ones.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from exist_ensemble.errors import ExistError, first_line, listed
from exist_ensemble.members.head import TINY, Head
from exist_ensemble.members.member import (
    NGRAM_FILES,
    Epoch,
    Fitted,
    Lesson,
    Member,
    Validation,
    opening,
    save_held_out,
)
from exist_ensemble.scoring.metrics import overall

# Saved members depend on these.
_VIEWS = {"word": (1, 2), "char_wb": (2, 5)}
_MAX_CHARACTERS = 10_000

_INVERSE_PENALTY = 4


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
        (folder / NGRAM_FILES[0]).write_text(json.dumps({"labels": classes, **terms}))
        rarities = {name: view.idf_ for name, view in self.views.items()}
        save_file({"weight": self.weight, "bias": self.bias, **rarities}, folder / NGRAM_FILES[1])


def fit_ngrams(texts: Mapping[int, str], lesson: Lesson) -> Fitted:
    member, head = lesson.member, lesson.member.head
    rows = list(dict.fromkeys([*lesson.training, *lesson.validation, *lesson.held_out]))
    own = [texts[row][:_MAX_CHARACTERS] for row in lesson.training]
    try:
        views = {name: _view(name, min_df=2).fit(own) for name in _VIEWS}
        features = _features(views, [texts[row] for row in rows])
        model = _Linear(
            views, *_regress(features[: len(own)], _weights(head, lesson.training), head)
        )
    except ValueError as error:
        raise ExistError(
            f"{member.path} has too little to learn from: {first_line(error)} Add rows, or leave "
            f"it out with --set members.{member.base.name}=null."
        ) from error
    by_row = dict(zip(rows, model.logits(features), strict=True))

    def logits(rows: Iterable[int]) -> NDArray[np.float64]:
        return np.array([by_row[row] for row in rows])

    def loss(targets: Mapping[int, Any]) -> float:
        said = head.probabilities(logits(targets))
        likelihoods = np.maximum(np.stack([said, 1 - said], axis=1), TINY)
        return float(-(_weights(head, targets) * np.log(likelihoods)).sum() / len(targets))

    def write(folder: Path) -> None:
        model.save(folder, head.classes)
        save_held_out(folder, lesson.held_out, head.probabilities(logits(lesson.held_out)))

    targets = np.array(list(lesson.validation.values()))
    answers, gold, options = head.choices(logits(lesson.validation), targets)
    epoch: dict[str, Any] = {
        "epoch": 1,
        "training_loss": loss(lesson.training),
        "loss": loss(lesson.validation),
        "classes_predicted": len({*answers}),
        **overall(gold, answers, range(options)),
    }
    sizes = {"training_rows": len(lesson.training), "validation_rows": len(lesson.validation)}
    return Fitted(write, Validation(**epoch, **sizes, history=(Epoch(**epoch),)))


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


class NgramPanel:
    limit = f"{_MAX_CHARACTERS:,} characters"
    workers = 1

    def __init__(self, run: Path) -> None:
        self._run = run
        self._models: dict[Member, _Linear] = {}

    def load(self, member: Member) -> None:
        self._models[member] = _load(self._run / member.path, member.head.classes)

    def prepare(self, texts: Sequence[str]) -> tuple[list[list[str]], int]:
        """Texts as words, since their number is close to the tokens that batches are sized by."""
        words = [text[:_MAX_CHARACTERS].split() for text in texts]
        return words, sum(len(text) > _MAX_CHARACTERS for text in texts)

    def encode(self, texts: Sequence[list[str]]) -> list[str]:
        return [" ".join(words) for words in texts]

    def logits(
        self, batch: Sequence[str], member: Member, rows: NDArray[np.intp]
    ) -> NDArray[np.float64]:
        model = self._models[member]
        return model.logits(_features(model.views, [batch[row] for row in rows]))


def _view(name: str, **options: object) -> TfidfVectorizer:
    return TfidfVectorizer(analyzer=name, ngram_range=_VIEWS[name], sublinear_tf=True, **options)


def _features(views: Mapping[str, TfidfVectorizer], texts: Sequence[str]) -> Any:
    cut = [text[:_MAX_CHARACTERS] for text in texts]
    return hstack([view.transform(cut) for view in views.values()], format="csr")


def _load(folder: Path, classes: Sequence[str]) -> _Linear:
    with opening(folder):
        terms = json.loads((folder / NGRAM_FILES[0]).read_bytes())
        if terms["labels"] != list(classes):
            raise ValueError(f"its labels are not {listed(classes)}.")
        saved = load_file(folder / NGRAM_FILES[1])
        views = {name: _view(name, vocabulary=terms[name]) for name in _VIEWS}
        for name, view in views.items():
            view.idf_ = saved[name]
        return _Linear(views, saved["weight"], saved["bias"])
