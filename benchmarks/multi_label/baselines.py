"""Abburi et al.'s baselines that need no neural network. Each gives test rows x labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from exist_ensemble.ensemble.thresholds import label_sets
from exist_ensemble.scoring.metrics import LabelSets, of_label_sets


@dataclass(frozen=True)
class Split:
    texts: Sequence[str]
    labels: LabelSets


def at_random(train: Split, validation: Split, test: Sequence[str], seed: int) -> LabelSets:
    """Each label with its training frequency."""
    draws = np.random.default_rng(seed).random((len(test), train.labels.shape[1]))
    return draws < train.labels.mean(axis=0)


def linear(kind: Any, train: Split, validation: Split, test: Sequence[str], seed: int) -> LabelSets:
    """One class-weighted model a label, with the C that is best in validation macro-F1."""
    tfidf = _tfidf(train)
    features = tfidf.transform(train.texts)

    def answers(model: Any, texts: Sequence[str]) -> LabelSets:
        return label_sets(expit(model.decision_function(tfidf.transform(texts))))

    def macro_f1(model: Any) -> float:
        return of_label_sets(validation.labels, answers(model, validation.texts))["macro_f1"]

    models = (
        OneVsRestClassifier(kind(C=c, class_weight="balanced", random_state=seed))
        for c in (0.03, 0.1, 0.3, 1, 3)
    )
    return answers(max((model.fit(features, train.labels) for model in models), key=macro_f1), test)


def forest(train: Split, validation: Split, test: Sequence[str], seed: int) -> LabelSets:
    tfidf = _tfidf(train)
    model = RandomForestClassifier(random_state=seed).fit(
        tfidf.transform(train.texts), train.labels
    )
    return label_sets(
        np.column_stack([p[:, 1] for p in model.predict_proba(tfidf.transform(test))])
    )


def _tfidf(train: Split) -> TfidfVectorizer:
    return TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(train.texts)


BASELINES: dict[str, Callable[[Split, Split, Sequence[str], int], LabelSets]] = {
    "random": at_random,
    "svm": partial(linear, LinearSVC),
    "logistic-regression": partial(linear, partial(LogisticRegression, solver="liblinear")),
    "random-forest": forest,
}
