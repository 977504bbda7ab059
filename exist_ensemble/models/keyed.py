"""Members that read no text, but a user's files of numbers by id.

One saves its logits for every id in those files, so a run needs neither them nor their model.
"""

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from safetensors.numpy import load_file, save_file

from exist_ensemble.data.files.vectors import (
    Vector,
    files_sha256,
    read_embeddings,
    read_probabilities,
)
from exist_ensemble.data.posts import Post, content_hash, plain_id
from exist_ensemble.data.text.normalise import wording
from exist_ensemble.ensemble.head import Floats, Head
from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.models.fitted import Fit, Fitted, MemberSplit, TrainingData
from exist_ensemble.models.kind import Kind, Runtime
from exist_ensemble.models.linear import regress_on_vectors, scored
from exist_ensemble.progress import log
from exist_ensemble.recipe import Options
from exist_ensemble.recipe.sections import Files
from exist_ensemble.tasks import Task

_IDS, _LOGITS = "ids.json", "logits.safetensors"
_SUREST = 1e-6  # how near to 0 or 1 a probability may come, so that its logit is finite


class KeyedOptions(Options):
    is_keyed = True

    files: Files = Field(min_length=1)
    """With the user's own numbers for each id."""
    files_sha256: str = ""

    def resolved(self) -> Self:
        return self.model_copy(update={"files_sha256": files_sha256(self.files)})


class _Keyed(Kind):
    """It is given no posts for the rows of extra files, and leaves those out."""

    Options = KeyedOptions
    options: KeyedOptions
    is_cheap = True

    @abstractmethod
    def _vectors(self, head: Head) -> Mapping[str, Vector]: ...

    @abstractmethod
    def _learned(self, split: MemberSplit) -> Mapping[int, Any]:
        """The training rows that it has a use for."""

    @abstractmethod
    def _logits(self, vectors: Floats, places: Sequence[int], split: MemberSplit) -> Floats:
        """For all the vectors. Those of the training rows are at `places`."""

    def check_posts(self, posts: Mapping[int, Post], splits: Sequence[MemberSplit]) -> None:
        if not all(post.has_id for post in posts.values()):
            raise ExistError(
                f"members.{self.spec.name} finds a post's numbers by its id, so the training file "
                "and any validation file need an id column.",
                "Add it, or name it with --column id=NAME.",
            )
        vectors, texts = self._vectors(splits[0].member.head), dict[str, str]()
        for post in posts.values():
            if texts.setdefault(plain_id(post.id), words := _words(post)) != words:
                raise ExistError(
                    f"Two different posts have the id {listed([post.id])}, by which members."
                    f"{self.spec.name} finds their numbers. Give every post its own."
                )
        rows = {row for split in splits for row in (*self._learned(split), *split.held_out)}
        ids = dict.fromkeys(plain_id(posts[row].id) for row in sorted(rows & posts.keys()))
        if missing := [id_ for id_ in ids if id_ not in vectors]:
            raise ExistError(
                f"{listed(self.options.files)} should have a row for each labelled post, but has "
                f"none for {listed(missing, 3)}. Its ids look like {listed([*vectors][:1])}. Add "
                f"the rows, or leave the member out with --set members.{self.spec.name}=null."
            )

    def prepare(self, data: TrainingData) -> Fit:
        return lambda split, _: self._fit(data.posts, split)

    def runtime(self, members: Sequence[Member]) -> Runtime:
        return _Runtime()

    def _fit(self, posts: Mapping[int, Post], split: MemberSplit) -> Fitted:
        vectors, ids = (
            self._vectors(split.member.head),
            {n: plain_id(p.id) for n, p in posts.items()},
        )
        # A translation or a noisy copy has its original's post, and so nothing new to teach.
        distinct = {ids[n]: (n, target) for n, target in self._learned(split).items() if n in ids}
        split = replace(split, training=dict(distinct.values()))
        places = {id_: place for place, id_ in enumerate(vectors)}
        rows = {n: places[ids[n]] for n in (*split.training, *split.held_out)}
        logits = self._logits(
            np.stack([*vectors.values()]), [rows[n] for n in split.training], split
        )
        texts = {ids[row]: _words(post) for row, post in posts.items()}
        write = partial(_save, {id_: texts.get(id_, "") for id_ in vectors}, logits)
        return scored(split, {row: logits[place] for row, place in rows.items()}, write)


class Embeddings(_Keyed):
    """Logistic regression on the vectors."""

    @cached_property
    def _read(self) -> Mapping[str, Vector]:
        return read_embeddings(self.options.files)

    def _vectors(self, head: Head) -> Mapping[str, Vector]:
        return self._read

    def _learned(self, split: MemberSplit) -> Mapping[int, Any]:
        return split.training

    def _logits(self, vectors: Floats, places: Sequence[int], split: MemberSplit) -> Floats:
        weight, bias = regress_on_vectors(vectors[places], split.training, split.member.head)
        return vectors @ weight + bias


class Probabilities(_Keyed):
    """Another model's answers, as they are."""

    @cached_property
    def _read(self) -> dict[Task, Mapping[str, Vector]]:
        return {}

    def _of_task(self, task: Task) -> Mapping[str, Vector]:
        if task not in self._read:
            given = read_probabilities(self.options.files, task, self.recipe.medium)
            self._read[task] = given | self._stand_ins(given, task)
        return self._read[task]

    def _stand_ins(self, given: Mapping[str, Vector], task: Task) -> dict[str, Vector]:
        """For its unanswered rows, the mean answer, which leaves them to the other members."""
        if not (missing := [id_ for id_, row in given.items() if np.isnan(row).any()]):
            return {}
        recipe, name = self.recipe, self.spec.name
        others = (
            m for m in recipe.members.values() if task.name in m.tasks and not m.options.is_keyed
        )
        covered = {*recipe.backbones}.union(*(member.languages for member in others))
        found = (
            f"{listed(self.options.files)} leaves {task.name} unanswered for {len(missing):,} of "
            f"{len(given):,} ids, such as {listed(missing[:3])}."
        )
        can_defer = recipe.vote.method != "majority" and covered >= {*self.spec.languages}
        if len(missing) == len(given) or not can_defer:
            raise ExistError(
                found,
                "Answer them, or leave them to a member that reads text, with vote.method mean or "
                "weighted.",
            )
        log.warning(f"{found} There {name} gives its mean answer, so the other members decide.")
        usual: Vector = np.nanmean([*given.values()], axis=0)
        return dict.fromkeys(missing, usual)

    def _vectors(self, head: Head) -> Mapping[str, Vector]:
        tasks = [self._of_task(task) for task in head.tasks]
        rows = {id_: [t[id_] for t in tasks] for id_ in tasks[0] if all(id_ in t for t in tasks)}
        if head.is_merged:
            return {i: np.hstack([no, yes * classes]) for i, ((no, yes), classes) in rows.items()}
        return {id_: np.hstack(row) for id_, row in rows.items()}

    def _learned(self, split: MemberSplit) -> Mapping[int, Any]:
        return {}

    def _logits(self, vectors: Floats, places: Sequence[int], split: MemberSplit) -> Floats:
        given = np.clip(vectors, _SUREST, 1 - _SUREST)
        logits: Floats = np.log(given)
        for section in (each for each in split.member.head.sections if each.multi_label):
            logits[:, section.outputs] -= np.log1p(-given[:, section.outputs])
        return logits


def _words(post: Post) -> str:
    """A hash that shows when two posts have been given one id. Saved members depend on it."""
    return content_hash(wording(post.text))[:8]


def _save(texts: Mapping[str, str], logits: Floats, folder: Path) -> None:
    """`texts` has each id, with the hash of its text if that was among the labelled ones."""
    folder.mkdir(parents=True)
    (folder / _IDS).write_text(json.dumps(texts))
    save_file({"logits": np.ascontiguousarray(logits, np.float32)}, folder / _LOGITS)


class _Runtime(Runtime):
    limit = "one id"
    batch_tokens = 2**20

    def __init__(self) -> None:
        self._logits: dict[Member, dict[str, NDArray[np.float32]]] = {}

    def load(self, member: Member, folder: Path) -> None:
        self._name, self._texts = member.spec.name, json.loads((folder / _IDS).read_bytes())
        logits = load_file(folder / _LOGITS)["logits"]
        self._logits[member] = dict(zip(self._texts, logits, strict=True))

    def read(self, posts: Sequence[Post]) -> tuple[list[str], list[int]]:
        keys = [(plain_id(post.id), _words(post)) for post in posts]
        if missing := sorted(id_ for id_, _ in keys if id_ not in self._texts):
            raise ExistError(
                f"The member {self._name} finds a post's numbers by its id, and has none for ids "
                f"such as {listed(missing[:3])}. Add a file that has them to members.{self._name}."
                "files, and repeat the training command with --overwrite, which keeps the other "
                "members."
            )
        for id_ in (id_ for id_, text in keys if self._texts[id_] not in ("", text)):
            raise ExistError(
                f"The id {listed([id_])} was that of another text in training, so the member "
                f"{self._name} has that post's numbers. Give every post its own id."
            )
        return [id_ for id_, _ in keys], []

    def logits(self, batch: Any, member: Member, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return np.stack([self._logits[member][batch[row]] for row in rows])
