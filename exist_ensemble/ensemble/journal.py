"""The answers to finished chunks, kept on disk so that a killed prediction can continue."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from exist_ensemble.data.posts import Post, content_hash
from exist_ensemble.ensemble.manifest import Manifest
from exist_ensemble.errors import accessing
from exist_ensemble.files import drafting
from exist_ensemble.prediction import Prediction


@dataclass(frozen=True)
class Journal:
    """A chunk's file is named by all that its answers depend on, so a stale one is never used."""

    folder: Path
    context: str

    @classmethod
    def of(cls, folder: Path, run: Path, manifest: Manifest, *options: object) -> "Journal":
        members = manifest.members_of(manifest.in_state("trained"))
        files = [(run / member.path / name).stat() for member in members for name in member.files]
        weights = [(file.st_size, file.st_mtime_ns) for file in files]
        release = version("exist-ensemble")
        return cls(folder, content_hash(release, manifest.model_dump_json(), weights, *options))

    def read(self, posts: Sequence[Post]) -> list[Prediction] | None:
        try:
            return [Prediction(**values) for values in json.loads(self._path(posts).read_bytes())]
        except (OSError, ValueError):  # never written, or cut short by a power failure
            return None

    def write(self, posts: Sequence[Post], predictions: Sequence[Prediction]) -> None:
        with accessing(self.folder, "write"), drafting(self._path(posts)) as draft:
            draft.write_text(json.dumps([vars(prediction) for prediction in predictions]))

    def _path(self, posts: Sequence[Post]) -> Path:
        name = content_hash(self.context, [(post.text, post.language) for post in posts])
        return self.folder / f"{name}.json"
