"""`load`: a run, ready to predict."""

from collections.abc import Iterable, Mapping, Sized
from pathlib import Path
from typing import Any, cast

from exist_ensemble.data.columns import Layout
from exist_ensemble.data.language import language_code
from exist_ensemble.data.posts import Post, read_input
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.inference.predictor import Predictor, Resources
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log
from exist_ensemble.run.manifest import Manifest, read_manifest


class Model:
    """What `load` returns. Threads may share it, and it pickles as its path.

    A language's members are read when its first text arrives.
    """

    def __init__(self, run: Path, resources: Resources) -> None:
        self._predictor = Predictor(run, usable_manifest(run), resources)

    def __repr__(self) -> str:
        tasks = self._predictor.manifest.in_state("trained")
        return f"Model({str(self._predictor.run)!r}, tasks={tasks})"

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self._predictor.run,)

    def predict(
        self,
        texts: Iterable[Any],
        *,
        languages: str | Iterable[str | None] | None = None,
        threshold: float | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> list[Prediction]:
        """One prediction for each text, in order.

        `texts` may also be a DataFrame, a Dataset or a list of dictionaries, with a text column
        and perhaps a language column. `columns` names unusual ones, as in `{"text": "Body"}`.
        `languages` is one language for all the texts, or one for each. A missing one is detected.
        With a `threshold`, a text is sexist if its score is above it, whatever the run's own rule.
        """
        if not hasattr(texts, "columns"):
            texts = [texts] if isinstance(texts, str) else list(texts)
        if not len(cast(Sized, texts)):
            return []
        if not isinstance(texts, list) or isinstance(texts[0], Mapping):
            layout = Layout(columns or {}, usual=self._predictor.manifest.usual_columns)
            rows = [record.cells for record in read_input(texts, (), layout).records]
            texts = [row["text"] for row in rows]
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
            code = language_code(language) if isinstance(language, str) else ""
            posts.append(Post(str(index), text, code, origin))
        return list(self._predictor.predict(posts, threshold, total=len(posts)))


def load(run: str | Path) -> Model:
    """Open a run folder. This never unpickles, runs the folder's code or uses the network."""
    return Model(Path(run).expanduser().resolve(), Resources())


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
