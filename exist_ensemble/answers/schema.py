"""The columns of a table of answers.

They are `id`, `language`, each task and its scores, `unanswered`, perhaps `learnt`, and then any
that are kept from the input.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from exist_ensemble.data.files.columns import plain
from exist_ensemble.data.posts import Post
from exist_ensemble.prediction import Prediction
from exist_ensemble.tasks import DECLARED, LATER_TASKS, Task

UNANSWERED, LEARNT, SCORES = "unanswered", "learnt", "_scores"
DISPLACED = "input_"
"""Before the name of a kept column that could be taken for an answer."""
USUAL_TASKS = (*LATER_TASKS, *DECLARED)

Kind = Literal["text", "boolean", "integer", "float", "date", "time", "time with zone"]


@dataclass(frozen=True)
class KeptColumn:
    header: str
    name: str
    """In the output."""
    kind: Kind = "text"
    is_post: bool = False
    cells: int = 1
    """How many of a sheet's cells its longest value takes."""


@dataclass(frozen=True)
class Columns:
    tasks: Sequence[Task]
    scores: bool = True
    learnt: bool = False
    kept: Sequence[KeptColumn] = ()

    @cached_property
    def header(self) -> list[str]:
        """Without the kept columns, like the rows below."""
        own = [task.name + end for task in self.tasks for end in ["", *[SCORES] * self.scores]]
        return ["id", "language", *own, UNANSWERED, *[LEARNT] * self.learnt]

    @cached_property
    def flat_header(self) -> list[str]:
        spread = {t.name + SCORES: [score_column(t.name, x) for x in t.labels] for t in self.tasks}
        return [column for name in self.header for column in spread.get(name, [name])]

    def answer(self, post: Post, prediction: Prediction) -> dict[str, Any]:
        return dict(zip(self.header, [post.id, *self._values(prediction, False)], strict=True))

    def flat_answer(self, post: Post, prediction: Prediction) -> dict[str, Any]:
        """With a column for each score, and a set of labels in one cell."""
        return dict(zip(self.flat_header, [post.id, *self._values(prediction, True)], strict=True))

    def added_to(self, frame: Any, predictions: Sequence[Prediction]) -> Any:
        """A copy of a DataFrame, with the flat columns but `id` after its own."""
        names = kept_names(map(str, frame.columns), [task.name for task in self.tasks])
        kept = frame.rename(columns={old: new for old, new in names.items() if old != new})
        rows = [self._values(prediction, True) for prediction in predictions]
        columns = enumerate(self.flat_header[1:])
        return kept.assign(**{name: [row[place] for row in rows] for place, name in columns})

    def _values(self, prediction: Prediction, flat: bool) -> list[Any]:
        values: list[Any] = [prediction.language or None]
        for task in self.tasks:
            label = prediction.labels[task.name]
            if flat and task.multi_label and label is not None:
                label = ",".join(label)
            elif flat and task.multi_label and not (self.scores or prediction.unanswered):
                label = UNANSWERED  # an empty cell would say that it has none of the labels
            values.append(label)
            if self.scores:
                scores = prediction.scores[task.name]
                scores = scores and {name: round(score, 8) for name, score in scores.items()}
                values += [scores and scores[name] for name in task.labels] if flat else [scores]
        return [*values, prediction.unanswered, *[prediction.learnt] * self.learnt]


def score_column(task: str, label: str) -> str:
    return f"{task}{SCORES}.{label}"


def continuation(name: str, part: int) -> str:
    """The column of a sheet in which a text that is too long for one cell goes on."""
    return f"{name} (part {part})"


def kept_names(headers: Iterable[str], taken: Collection[str]) -> dict[str, str]:
    """Each header's name beside the answers."""
    answers = {"language", "labels", UNANSWERED, LEARNT, *USUAL_TASKS, *taken}
    names, used = dict[str, str](), set[str]()
    for header in headers:
        name = header
        while plain(name).partition(".")[0].removesuffix(SCORES) in answers or name in used:
            name = DISPLACED + name
        used.add(names.setdefault(header, name))
    return names
