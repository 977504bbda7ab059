"""The answers to finished chunks, kept on disk so that a killed prediction can continue."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from exist_ensemble.data.posts import Post, content_hash
from exist_ensemble.files import atomic_write
from exist_ensemble.prediction import Prediction
from exist_ensemble.run.identity import run_digest
from exist_ensemble.run.manifest import Manifest

_PREDICTIONS = TypeAdapter(list[Prediction])


@dataclass(frozen=True)
class ChunkCache:
    """A chunk's file is named by all that its answers depend on, so a stale one is never used."""

    folder: Path
    context: str
    is_keyed: bool

    @classmethod
    def of(cls, folder: Path, run: Path, manifest: Manifest, *options: object) -> "ChunkCache":
        recipes = (group.recipe for group in manifest.groups.values())
        is_keyed = any(recipe.keyed or recipe.extra.descriptions for recipe in recipes)
        return cls(folder, content_hash(run_digest(run, manifest), *options), is_keyed)

    def read(self, posts: Sequence[Post]) -> list[Prediction] | None:
        try:
            return _PREDICTIONS.validate_python(json.loads(self._path(posts).read_bytes()))
        except (OSError, ValueError):  # never written, or cut short by a power failure
            return None

    def write(self, posts: Sequence[Post], predictions: Sequence[Prediction]) -> None:
        with atomic_write(self._path(posts)) as draft:
            draft.write_text(json.dumps([vars(prediction) for prediction in predictions]))

    def _path(self, posts: Sequence[Post]) -> Path:
        keys = [post.has_id and post.id for post in posts if self.is_keyed]
        asked = [(post.text, post.language, post.fault) for post in posts]
        name = content_hash(self.context, asked, *keys)
        return self.folder / f"{name}.json"
