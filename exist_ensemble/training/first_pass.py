"""`first-pass`: fit a cheap model to a run's scores, and find the cut for clear negatives."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from scipy.sparse import csr_matrix
from scipy.special import logit
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

from exist_ensemble.cache import cache_path
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.posts import Post, posts_of, read_input
from exist_ensemble.data.text.normalise import wording
from exist_ensemble.errors import ExistError
from exist_ensemble.files import atomic_write, locked
from exist_ensemble.inference.first_pass import readable
from exist_ensemble.inference.loop import answer_every
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.inference.predictor import Predictor
from exist_ensemble.models.hashed import BITS, ngrams, scales
from exist_ensemble.progress import log
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.manifest import FIRST_PASS_FILE, FirstPassEntry, Manifest
from exist_ensemble.run.member_files import FileRecord
from exist_ensemble.tasks import ENSEMBLE, Task

# Beyond these, how sure the run is says nothing about which posts are near its threshold.
_LOG_ODDS = (-6, -1)
_PENALTY = 5


def fit_first_pass(
    run: Path, files: Sequence[Path], recall: float, reading: ReadOptions
) -> dict[str, dict[str, float]]:
    """Returns, for each file's posts when held out, the shares settled and still flagged."""
    if not 0.5 <= recall < 1:
        raise ExistError(f"Expected a recall from 0.5 to below 1, such as 0.99; found {recall}.")
    manifest = usable_manifest(run)
    task, sources = _gate(run, manifest), _distinct(files, manifest.usual_reading(reading))
    texts = readable([post.text for post, _ in sources])
    posts, origins = [sources[n][0] for n in texts], np.array([sources[n][1] for n in texts])
    with locked(run, f"A training is writing to {run}. Wait for it to end."):
        answers = answer_every(Predictor(run, manifest), posts, cache=cache_path("teacher"))
        languages = np.array([answer.language for answer in answers])
        flagged = np.array([answer.labels[task.name] == task.labels[1] for answer in answers])
        codes = _with_enough_flags(manifest, languages[flagged] if posts else languages, recall)
        targets = logit([a.scores[task.name][task.labels[1]] for a in answers]).clip(*_LOG_ODDS)
        features, ridge = _features([*texts.values()]), Ridge(_PENALTY, solver="lsqr", tol=1e-3)
        folds = KFold(5, shuffle=True, random_state=0)
        held_out = cross_val_predict(ridge, features, targets, cv=folds)
        flags = {code: flagged & (languages == code) for code in codes}
        cuts = {code: _cut(held_out[own], origins[own], recall) for code, own in flags.items()}
        ridge.fit(features, targets)
        with atomic_write(path := run / FIRST_PASS_FILE) as draft:
            save_file({"weights": ridge.coef_.astype(np.float16)}, draft)
        entry = FirstPassEntry(
            file=FileRecord.of(path), bias=ridge.intercept_, cuts=cuts, fitted_to=manifest.digest()
        )
        RunFolder(run).record(manifest.model_copy(update={"first_pass": entry}), {})
    settled = held_out < np.array([cuts.get(code, -np.inf) for code in languages])
    return {
        name: {
            "posts": int((own := origins == name).sum()),
            "settled": settled[own].mean(),
            "flagged": int(flagged[own].sum()),
            "still_flagged": int((flagged & ~settled)[own].sum()),
        }
        for name in dict.fromkeys(origins.tolist())
    }


def _gate(run: Path, manifest: Manifest) -> Task:
    """The task whose first label answers all the others."""
    first, *others = manifest.trained
    parents = {task.parent and (task.parent.task, task.parent.label) for task in others}
    is_binary = len(first.labels) == 2 and not first.multi_label
    if (
        [*manifest.groups] != [ENSEMBLE]
        or not is_binary
        or parents - {(first.name, first.labels[1])}
    ):
        raise ExistError(
            "A first pass needs a first task with two labels, with every other task under its "
            f"second label, and none trained apart. {run} is not such a run."
        )
    return first


def _distinct(files: Sequence[Path], reading: ReadOptions) -> list[tuple[Post, str]]:
    """Each post with its file. A copy in another fold would make the cut look safer than it is."""
    found: dict[str, tuple[Post, str]] = {}
    for file in files:
        for post in posts_of(read_input(file, (), reading)):
            found.setdefault(wording(post.text), (post, str(file)))
    return list(found.values())


def _cut(scores: NDArray[np.floating], files: NDArray[np.str_], recall: float) -> float:
    """The lowest of the files' own, or one file's plain sexism would hide the loss of another's.

    A new post scores below the kth lowest of n with the probability k / (n + 1).
    """
    by_file = (np.sort(scores[files == file]) for file in np.unique(files))
    return min(float(own[max(_rank(len(own), recall), 1) - 1]) for own in by_file)


def _rank(count: int, recall: float) -> int:
    return math.floor(round((count + 1) * (1 - recall), 6))


def _with_enough_flags(manifest: Manifest, flagged: NDArray[np.str_], recall: float) -> list[str]:
    """The languages that can have a cut. `flagged` has each flagged post's."""
    counts = {code: int((flagged == code).sum()) for code in manifest.languages}
    enough = [code for code, count in counts.items() if _rank(count, recall)]
    short = [f"{count:,} in {code!r}" for code, count in counts.items() if code not in enough]
    cause = (
        f"A recall of {recall} needs {math.ceil(round(recall / (1 - recall), 6)):,} posts that the "
        f"run flags in a language, and there are {' and '.join(short)}."
    )
    if not enough:
        raise ExistError(f"{cause} Add posts, or lower --recall.")
    if short:
        log.warning(f"{cause} The members will answer every post in such a language.")
    return enough


def _features(texts: Sequence[str]) -> csr_matrix:
    rows, buckets = map(np.concatenate, zip(*ngrams(texts), strict=True))
    values = scales(texts).astype(np.float32)[rows]
    return csr_matrix((values, (rows, buckets)), (len(texts), 2**BITS))
