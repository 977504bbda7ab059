"""A member without a backbone: logistic regression on the TF-IDF of words and of characters.

It is weaker than an encoder, but it learns slang and misspellings that pretraining never met, so
its mistakes are different ones.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError, first_line, listed
from exist_ensemble.models.fitted import Fit, Fitted, MemberSplit, TrainingData
from exist_ensemble.models.kind import Kind, Runtime
from exist_ensemble.models.linear import regress, scored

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
            views, *regress(features[: len(own)], split.training, head, _INVERSE_PENALTY)
        )
    except ValueError as error:
        raise ExistError(
            f"{member.path} has too little to learn from: {first_line(error)} Add rows, or leave "
            f"it out with --set members.{member.spec.name}=null."
        ) from error
    by_row = dict(zip(rows, model.logits(features), strict=True))
    return scored(split, by_row, partial(model.save, classes=head.classes))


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

    def tokenise(self, texts: Sequence[str]) -> tuple[list[list[str]], list[int]]:
        words = [text[:_MAX_CHARACTERS].split() for text in texts]
        return words, [n for n, text in enumerate(texts) if len(text) > _MAX_CHARACTERS]

    def logits(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        model = self._models[member]
        return model.logits(_features(model.views, [" ".join(batch[row]) for row in rows]))


def _view(name: str, **options: object) -> TfidfVectorizer:
    return TfidfVectorizer(analyzer=name, ngram_range=_VIEWS[name], sublinear_tf=True, **options)


def _features(views: Mapping[str, TfidfVectorizer], texts: Sequence[str]) -> Any:
    cut = [text[:_MAX_CHARACTERS] for text in texts]
    return hstack([view.transform(cut) for view in views.values()], format="csr")
