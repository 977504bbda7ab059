"""Why a text got its answer: each member's vote, and the effect of leaving out each word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from exist_ensemble.data.detection import detect_language
from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import AnswerOptions, Detailed, Predictor
from exist_ensemble.prediction import Prediction, named

MAX_WORDS = 300
_WORDS_SHOWN = 8


@dataclass(frozen=True)
class Explanation:
    prediction: Prediction
    votes: Mapping[str, Mapping[str, tuple[str, float]]]
    """By member and task, its likeliest class with that class's probability."""
    label: str
    """The first task's answer, which `words` are about."""
    words: Sequence[tuple[str, float]]
    """How far the label's probability falls without each word, the largest effects first."""


def explain(run: Path, texts: Sequence[str], threshold: float | None) -> list[Explanation]:
    manifest = usable_manifest(run)
    if (longest := max(len(text.split()) for text in texts)) > MAX_WORDS:
        raise ExistError(
            f"--explain predicts a text once for each word, so it takes up to {MAX_WORDS} words; "
            f"found {longest}. Shorten it."
        )
    posts = []
    for text in texts:
        language = detect_language(text, manifest.languages, manifest.language_detector)
        posts += [Post("", each, language, "--text") for each in (text, *without_each_word(text))]
    found = iter(
        Predictor(run, manifest).in_detail(posts, AnswerOptions(threshold, Need.EVERYTHING, True))
    )
    return [_explanation(t, next(found), [next(found) for _ in t.split()]) for t in texts]


def without_each_word(text: str) -> list[str]:
    words = text.split()
    return [" ".join(words[:n] + words[n + 1 :]) for n in range(len(words))]


def word_effects(
    text: str, whole: Prediction, without: Sequence[Prediction]
) -> tuple[str, list[tuple[str, float]]]:
    """The first task's answer, and how far its probability falls without each word in turn."""
    name, answer = next(iter(whole.labels.items()))
    label = named(answer)[0]
    falls = (whole.scores[name][label] - each.scores[name][label] for each in without)
    return label, list(zip(text.split(), falls, strict=True))


def _explanation(text: str, whole: Detailed, without: Sequence[Detailed]) -> Explanation:
    votes: dict[str, dict[str, tuple[str, float]]] = {}
    for member, outputs in whole.by_member.items():
        for task in (task for task in member.head.tasks if task.name in whole.prediction.labels):
            own = member.head.for_task(task, outputs)
            votes.setdefault(member.path, {})[task.name] = task.classes[own.argmax()], own.max()
    label, effects = word_effects(text, whole.prediction, [each.prediction for each in without])
    effects.sort(key=lambda effect: -abs(effect[1]))
    return Explanation(whole.prediction, votes, label, effects[:_WORDS_SHOWN])
