"""`ask classify`: each task as one or more choices between labels."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from exist_ensemble.answers.schema import Columns, KeptColumn
from exist_ensemble.asking.definitions import Defined
from exist_ensemble.asking.examples import Example
from exist_ensemble.asking.likelihoods import label_shares, letters
from exist_ensemble.asking.prompting import Message, Prompt, as_data
from exist_ensemble.asking.replies import Ask, UnansweredError
from exist_ensemble.asking.table import Form, Row
from exist_ensemble.data.posts import Post
from exist_ensemble.data.splits.descriptions import Descriptions
from exist_ensemble.ensemble.thresholds import label_sets
from exist_ensemble.errors import listed
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log
from exist_ensemble.tasks import Task

_YES, _NO = "YES", "NO"
_FIELDS = {"max_tokens": 32, "logprobs": True, "top_logprobs": 20}
_UNWEIGHED = "scored 0 or 1, since the server gave no log-probabilities"
_UNDESCRIBED = "classified by text alone, for lack of a description"


@dataclass(frozen=True)
class _Question:
    labels: Sequence[str]
    messages: Sequence[Message]
    """The prompt and the examples, which come first so that a server can cache them."""

    def shares(self, data: str, ask: Ask, notes: set[str]) -> dict[str, float]:
        """The reply is not forced to be a label, since that would make one of a refusal."""
        reply = ask({"messages": [*self.messages, {"role": "user", "content": data}], **_FIELDS})
        named = (label for label in self.labels if letters(label) == letters(reply.text))
        if (chosen := next(named, None)) is None:
            raise UnansweredError(f"not a label: {listed([reply.text])}")
        if not (shares := label_shares(reply.tokens, chosen, self.labels)):
            notes.add(_UNWEIGHED)
        return shares or {label: float(label == chosen) for label in self.labels}


class Classification(Form):
    def __init__(
        self,
        prompt: Path | None,
        tasks: Sequence[Defined],
        examples: Sequence[Example] = (),
        shots: int = 0,
        descriptions: Descriptions | None = None,
        kept: Sequence[KeptColumn] = (),
    ) -> None:
        """`shots` is how many of the `examples` to show for each label."""
        self.columns = Columns([each.task for each in tasks], kept=kept)
        self._prompt, self._shots = Prompt("classify", prompt, ["labels"]), shots
        self._questions = {each.task: [*self._questions_of(each, examples)] for each in tasks}
        self._descriptions = descriptions

    def answer(self, post: Post, ask: Ask) -> Row:
        description = self._descriptions.of(post.id, post.text) if self._descriptions else ""
        notes = {_UNDESCRIBED} if self._descriptions and not description else set()
        data = as_data(post.text, description)
        labels, scores = dict[str, object](), dict[str, dict[str, float]]()
        for task, questions in self._questions.items():
            parent, given = task.parent, dict.fromkeys(task.classes, 0.0)
            if applies := scores[parent.task][parent.label] if parent else 1.0:
                found = [question.shares(data, ask, notes) for question in questions]
                yeses = (shares[_YES] for shares in found)
                given = dict(zip(given, yeses, strict=True)) if task.multi_label else found[0]
            scores[task.name] = dict.fromkeys(task.labels, 1 - applies)
            scores[task.name] |= {label: applies * share for label, share in given.items()}
            is_ruled_out = parent and labels[parent.task] != parent.label
            chosen = task.labels[: task.first_class] if is_ruled_out else _likeliest(task, given)
            labels[task.name] = [*chosen] if task.multi_label else next(iter(chosen), None)
        answer = Prediction(language=post.language, labels=labels, scores=scores, notes=(*notes,))
        return post, answer

    def _questions_of(self, defined: Defined, examples: Sequence[Example]) -> Iterator[_Question]:
        """A multi-label task is a yes or a no for each class."""
        task = defined.task
        shown = [(each.text, each.labels[task.name]) for each in examples]
        if task.parent or not task.multi_label:
            shown = [(text, own) for text, own in shown if {*own} & {*task.classes}]
        if examples and (rare := {*task.classes}.difference(*(own for _, own in shown))):
            log.warning(f"There is no example of {task.name}'s {listed(sorted(rare))}.")
        if not task.multi_label:
            yield self._question(defined.meanings, ((text, own[0]) for text, own in shown))
            return
        for label, meaning in defined.meanings.items():
            meanings = {_YES: f"It is {label}. {meaning}", _NO: f"It is not {label}."}
            yield self._question(meanings, ((t, _YES if label in own else _NO) for t, own in shown))

    def _question(self, meanings: Mapping[str, str], shown: Iterable[tuple[str, str]]) -> _Question:
        listing = "\n".join(f"{label}: {meaning}" for label, meaning in meanings.items())
        messages, counts = [self._prompt.message(labels=listing)], Counter[str]()
        for text, label in shown:
            counts[label] += 1
            if counts[label] <= self._shots:
                messages.append({"role": "user", "content": as_data(text)})
                messages.append({"role": "assistant", "content": label})
        return _Question([*meanings], messages)


def _likeliest(task: Task, shares: Mapping[str, float]) -> list[str]:
    if not task.multi_label:
        return [max(shares, key=shares.__getitem__)]
    given = np.array([[*shares.values()]])
    [chosen] = label_sets(given) if task.parent else given >= 0.5  # a child's is never empty
    return [label for label, is_chosen in zip(shares, chosen, strict=True) if is_chosen]
