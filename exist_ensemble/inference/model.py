"""`load`: a run, ready to predict."""

from collections.abc import Iterable, Mapping, Sized
from functools import partial
from pathlib import Path
from typing import Any

from exist_ensemble.answers.schema import Columns
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.repairs import repaired
from exist_ensemble.data.files.table import Source
from exist_ensemble.data.posts import Post, read_input
from exist_ensemble.data.text.language import language_code
from exist_ensemble.errors import ExistError, listed, public
from exist_ensemble.inference.loop import answer_all
from exist_ensemble.inference.predictor import AnswerOptions, Predictor, Resources
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log
from exist_ensemble.run.hub import HubRun, download, is_on_hub
from exist_ensemble.run.manifest import Manifest, read_manifest

READY = Path(__file__).resolve().parents[1] / "ready"


class Model(Predictor):
    """What `load` returns. It takes texts as Python has them, and pickles as its path or commit."""

    def __init__(
        self, run: str | Path | None, resources: Resources | None = None, first_pass: bool = False
    ) -> None:
        self._name: Path | str
        if run is not None and is_on_hub(run):
            folder = download(on_hub := HubRun.of(run))
            self._name = str(HubRun(on_hub.repo, folder.name))
        else:
            self._name = folder = READY if run is None else Path(run).expanduser().resolve()
        super().__init__(folder, usable_manifest(folder), resources, first_pass)

    def __repr__(self) -> str:
        tasks = self.manifest.in_state("trained")
        return f"Model({str(self._name)!r}, tasks={tasks})"

    def __reduce__(self) -> tuple[Any, ...]:
        again = partial(load, first_pass=bool(self.first_pass))
        return again, () if self._name == READY else (self._name,)

    @public
    def predict(
        self,
        texts: Source,
        *,
        languages: str | Iterable[str | None] | None = None,
        threshold: float | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> list[Prediction]:
        """One prediction for each text, in order. An empty, removed or foreign one is unanswered.

        `texts` may also be a DataFrame, a Dataset, a list of dictionaries or a file's `Path`, with
        a text column and perhaps a language column. A missing value there, or in a Series, is an
        empty text. `columns` names unusual headers, as in `{"text": "Body"}`.
        `languages` is one language for all the texts, or one for each. A missing one is detected.
        With a `threshold`, a text is sexist if its score is above it, whatever the run's own rule.
        """
        is_table = any(hasattr(texts, name) for name in ("columns", "notna", "keys"))
        if isinstance(texts, Iterable) and not is_table:
            texts = [texts] if isinstance(texts, str) else list(texts)
        if isinstance(texts, Sized) and not len(texts):
            return []
        ids: list[str] = []
        if not isinstance(texts, list) or isinstance(texts[0], Mapping):
            reading = self.manifest.usual_reading(ReadOptions(columns or {}))
            rows = [record.cells for record in read_input(texts, (), reading).records]
            texts, ids = [row["text"] for row in rows], [row["id"].strip() for row in rows]
            languages = [row.get("language") for row in rows] if languages is None else languages
        if languages is None or isinstance(languages, str):
            languages = [languages] * len(texts)
        marked = list(languages)
        if len(marked) != len(texts):
            raise ExistError(f"Expected {len(texts)} languages, one a text; found {len(marked)}.")
        posts = []
        for index, (text, language) in enumerate(zip(texts, marked, strict=True)):
            origin = f"texts[{index}]"
            if not isinstance(text, str):
                raise ExistError(f"{origin} should be a string, found {text!r:.60}.")
            text = text if ids else repaired(text)  # as the reader does for a table's
            code = language_code(language) if isinstance(language, str) else ""
            id_ = ids[index] if ids else ""
            posts.append(Post(id_ or str(index), text, code, origin, has_id=bool(id_)))
        pairs = answer_all(self, posts, AnswerOptions(threshold), total=len(posts))
        return [prediction for _, prediction in pairs]

    @public
    def predict_frame(
        self,
        frame: Any,
        *,
        languages: str | Iterable[str | None] | None = None,
        threshold: float | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Any:
        """A copy of a pandas DataFrame or Series, with the columns that a CSV of answers has.

        Its index and types stay as they are. A column whose name is taken gets `input_` before it.
        """
        if not hasattr(frame, "notna"):
            raise ExistError(f"Expected a pandas DataFrame, found {type(frame).__name__}.")
        frame = frame if hasattr(frame, "columns") else frame.to_frame("text")
        predictions = self.predict(frame, languages=languages, threshold=threshold, columns=columns)
        if len(predictions) != len(frame):
            raise ExistError("Expected one post a row, found pages of them. Use predict.")
        return Columns(self.manifest.trained, learnt=self.has_learnt).added_to(frame, predictions)


@public
def load(run: str | Path | None = None, *, first_pass: bool = False) -> Model:
    """Open a run folder, `hf://user/repo@revision`, or else the ready model.

    It never unpickles or runs a run's code, and goes online only for a run on the Hub.
    With `first_pass`, the run's cheap model settles the clear negatives, and misses a few posts.
    """
    return Model(run, first_pass=first_pass)


def usable_manifest(run: Path) -> Manifest:
    """The run's manifest, if the run can predict at least one task."""
    manifest = read_manifest(run)
    trained, unfinished = manifest.in_state("trained"), manifest.in_state("training")
    again = "Repeat the training command; it continues where it stopped."
    if not trained:
        raise ExistError(f"The run {run} is incomplete: its training has not finished. {again}")
    members = manifest.members_of(trained)
    labels = {task.name: task.labels for task in manifest.trained}
    for task in manifest.trained:
        for above in (each.task for each in (task.parent, task.refines) if each):
            if above not in labels:
                raise ExistError(
                    f"The run {run} is incomplete: {task.name} is applied after {above}, which "
                    f"it lacks. Train it with `make train-{above}` or --task {above}."
                )
        if task.parent and task.parent.label not in labels[task.parent.task]:
            raise ExistError(
                f"In {run}, {task.name} is for {task.parent.label!r} posts, but {task.parent.task} "
                f"answers {listed(labels[task.parent.task])}. Train it without its gate."
            )
    if missing := [file for member in members for file in manifest.missing_files(run, member)]:
        raise ExistError(
            f"The run {run} is incomplete: it lacks {listed(missing, most=2)}. Copy it again, or "
            "repeat the training command."
        )
    for name in unfinished:
        log.warning(f"{name} is left out, because its training has not finished. {again}")
    return manifest
