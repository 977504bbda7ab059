"""Work that is done once and kept on disk, for other seeds, processes and runs."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from huggingface_hub import cached_assets_path

from exist_ensemble.data.posts import content_hash
from exist_ensemble.errors import accessing
from exist_ensemble.files import drafting
from exist_ensemble.members.backbone import Backbone
from exist_ensemble.members.storage import load_encoder

_LAYOUT = 1  # raise it when the same inputs are to give something else


def cache_path(kind: str, *inputs: object) -> Path:
    """Where all runs keep the `kind` of thing that follows from `inputs`."""
    with accessing(Path("$HF_ASSETS_CACHE"), "use the cache folder"):
        return cached_assets_path("exist-ensemble", "cache", kind) / content_hash(_LAYOUT, *inputs)


def once(path: Path, write: Callable[[Path], object]) -> Path:
    """Have `write` make the file or folder, unless it exists or another process is making it."""
    with accessing(path, "write"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with drafting(path) as draft:
                    write(draft)
    return path


def fingerprint(backbone: Backbone) -> str:
    """A hash of a backbone's weights and vocabulary, since its name can come to mean others."""
    tokenizer = backbone.tokenizer
    vocabulary = sorted(tokenizer.get_vocab().items())
    digest = hashlib.sha256(content_hash(vocabulary, tokenizer.model_max_length).encode())
    for weight in load_encoder(backbone.source).parameters():
        digest.update(weight.detach().contiguous().numpy().data)
    return digest.hexdigest()
