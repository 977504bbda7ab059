"""A run's model card, in the Hugging Face Hub's format."""

import hashlib
import re
from pathlib import Path

import yaml

from exist_ensemble.files import atomic_write
from exist_ensemble.markup import templates
from exist_ensemble.progress import log
from exist_ensemble.run.manifest import Manifest

CARD_FILE = "README.md"

_HUB_NAME = re.compile(r"[\w][\w.-]*/[\w.-]+")


def write_card(run: Path, manifest: Manifest) -> None:
    """A card ends with a hash of itself, so that one which a person has edited is left alone."""
    path = run / CARD_FILE
    if path.exists():
        text, _, seal = path.read_bytes().rpartition(b"<!--")
        if b"<!--" + seal != _seal(text):
            log.warning(
                f"{path} has been edited, so it is not updated. Delete it to get a new one."
            )
            return
    with atomic_write(path) as draft:
        draft.write_bytes(card_text(manifest))


def card_text(manifest: Manifest) -> bytes:
    return (text := _card(manifest).encode()) + _seal(text)


def _card(manifest: Manifest) -> str:
    members = manifest.members_of(manifest.in_state("trained"))
    backbones = dict.fromkeys(member.spec.backbone for member in members)
    metadata = {
        "language": list(manifest.languages),
        "library_name": "exist-ensemble",
        "pipeline_tag": "text-classification",
        "tags": ["sexism-detection", "ensemble"],
        "base_model": [n for n in backbones if _HUB_NAME.fullmatch(n) and not Path(n).exists()],
    }
    recipes = {name: g.recipe.model_dump(mode="json") for name, g in manifest.groups.items()}
    pages = templates("exist_ensemble.run")
    pages.filters["yaml"] = lambda value: yaml.safe_dump(value, sort_keys=False, allow_unicode=True)
    return pages.get_template("card.md.jinja").render(
        metadata={key: value for key, value in metadata.items() if value},
        manifest=manifest,
        members=members,
        validations={entry.path: entry.validation for entry in manifest.members},
        recipes=recipes,
    )


def _seal(text: bytes) -> bytes:
    return f"<!-- {hashlib.sha256(text).hexdigest()[:16]} -->\n".encode()
