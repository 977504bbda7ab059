"""`load`: a run, ready to predict."""

from collections.abc import Iterable
from pathlib import Path

from exist_ensemble.data.language import check_language, language_code
from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.folder import RunFolder
from exist_ensemble.ensemble.manifest import Manifest, read_manifest
from exist_ensemble.ensemble.predictor import Predictor
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log


class Model:
    """What `load` returns. A language's members are read when its first text arrives."""

    def __init__(self, run: Path, manifest: Manifest) -> None:
        self._predictor = Predictor(run, manifest)
        self._languages = manifest.languages
        self._repr = f"Model({str(run)!r}, tasks={manifest.in_state('trained')})"

    def __repr__(self) -> str:
        return self._repr

    def predict(
        self,
        texts: Iterable[str],
        *,
        languages: str | Iterable[str | None] | None = None,
        threshold: float | None = None,
    ) -> list[Prediction]:
        """One prediction for each text, in order.

        `languages` is one language for all the texts, or one for each. A missing one is detected.
        With a `threshold`, a text is sexist if its score is above it, whatever the run's own rule.
        """
        texts = [texts] if isinstance(texts, str) else list(texts)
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
            check_language(code, self._languages, origin)
            posts.append(Post(str(index), text, code, origin))
        return list(self._predictor.predict(posts, threshold, total=len(posts)))


def load(run: str | Path) -> Model:
    """Open a run folder. This never unpickles, runs the folder's code or uses the network."""
    path = Path(run).expanduser().resolve()
    return Model(path, usable_manifest(path))


def usable_manifest(run: Path) -> Manifest:
    """The run's manifest, if the run can predict at least one task."""
    manifest = read_manifest(run)
    trained, unfinished = manifest.in_state("trained"), manifest.in_state("training")
    again = "Repeat the training command; it continues where it stopped."
    if not trained:
        raise ExistError(f"The run {run} is incomplete: its training has not finished. {again}")
    members = manifest.members_of(trained)
    for task in (part.task(t) for part in manifest.parts.values() for t in part.recipe.tasks):
        if task.name in trained and (parent := task.parent) and parent.task not in trained:
            raise ExistError(
                f"The run {run} is incomplete: {task.name} is applied after {parent.task}, which "
                f"it lacks. Train it with `make train-{parent.task}` or --task {parent.task}."
            )
    folder = RunFolder(run)
    if missing := [file for member in members for file in folder.missing_files(member)]:
        raise ExistError(
            f"The run {run} is incomplete: it lacks {listed(missing, most=2)}. Copy it again, or "
            "repeat the training command."
        )
    for name in unfinished:
        log.warning(f"{name} is left out, because its training has not finished. {again}")
    return manifest
