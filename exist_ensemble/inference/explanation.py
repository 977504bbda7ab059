"""Why a post got its answer: its deciding span, each member's vote, and each word's effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.inference.predictor import AnswerOptions, Detailed, Predictor
from exist_ensemble.prediction import Prediction, named

# The span is predicted once for each word.
_MOST_WORDS, _MOST_CHARACTERS = 300, 10_000


@dataclass(frozen=True)
class Explanation:
    prediction: Prediction
    votes: Mapping[str, Mapping[str, tuple[str, float]]] = field(default_factory=dict)
    """By member and task, its likeliest class with that class's probability."""
    span: str | None = None
    """The part of a long post that decided."""
    label: str | None = None
    """The first task's answer, which `words` are about."""
    words: Sequence[tuple[str, float]] = ()
    """Those of the span or else the post, with how far the label's probability falls without each.

    There are none for a text that is too long.
    """


def explain(
    predictor: Predictor, posts: Sequence[Post], threshold: float | None = None
) -> list[Explanation]:
    found = predictor.in_detail(posts, AnswerOptions(threshold, Need.EVERYTHING))
    return [_explanation(predictor, *pair) for pair in zip(posts, found, strict=True)]


def _explanation(predictor: Predictor, post: Post, whole: Detailed) -> Explanation:
    if (prediction := whole.prediction).unanswered:
        return Explanation(prediction)
    votes: dict[str, dict[str, tuple[str, float]]] = {}
    for member, outputs in whole.by_member.items():
        for task in (task for task in member.head.tasks if task.name in prediction.labels):
            own = member.head.for_task(task, outputs)
            votes.setdefault(member.path, {})[task.name] = task.classes[own.argmax()], own.max()
    span = post.text[slice(*prediction.span)] if prediction.span else None
    name, answer = next(iter(prediction.labels.items()))
    scores, words = prediction.scores[name], (text := span or post.text).split()
    label = next(iter(named(answer)), max(scores, key=scores.get))
    if len(words) > _MOST_WORDS or len(text) > _MOST_CHARACTERS:
        return Explanation(prediction, votes, span, label)
    texts = [text, *(" ".join(words[:n] + words[n + 1 :]) for n in range(len(words)))]
    posts = [replace(post, text=each, language=prediction.language, has_id=False) for each in texts]
    answers = predictor.answer(posts, AnswerOptions(need=Need.EVERYTHING, every_row=True))
    full, *without = (each.scores[name][label] for each in answers)
    effects = [(word, full - score) for word, score in zip(words, without, strict=True)]
    return Explanation(prediction, votes, span, label, effects)
