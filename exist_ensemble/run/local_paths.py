"""A run's manifest and card without the paths of the machine that trained it.

They can name a person, a client or a project. Prediction reads only those of descriptions, which
whoever fetches the run writes anew.
"""

import re
from collections.abc import Callable
from pathlib import PureWindowsPath
from typing import Any

from exist_ensemble.models import KINDS
from exist_ensemble.run.card import card_text
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.tasks import FINEGRAINED


def without_local_paths(manifest: Manifest, card: bytes | None) -> tuple[Manifest, bytes]:
    """Each path gives way to a number, since members of one backbone share its frozen layers."""
    values, stand_ins = manifest.model_dump(mode="json"), dict[str, str]()
    public = {*KINDS, *(name for group in manifest.groups.values() for name in group.revisions)}

    def stand_in(name: str) -> str:
        number = len(stand_ins) + 1
        return name if name in public else stand_ins.setdefault(name, f"(local path {number})")

    def within_reach(name: str) -> str:
        path = PureWindowsPath(name)  # which knows both separators
        is_outside = path.anchor or name.startswith("~") or ".." in path.parts
        return stand_ins.setdefault(name, path.name) if is_outside else name

    for recipe in (group["recipe"] for group in values["parts"].values()):
        descriptions = recipe["extra"].pop("descriptions", ())
        _replace_paths(recipe, stand_in)
        recipe["extra"]["descriptions"] = [*map(within_reach, descriptions)]
    shared = Manifest.model_validate(values)
    if card is None or card == card_text(manifest):
        return shared, card_text(shared)
    text = card.decode(errors="surrogateescape")  # edited, or an earlier release's
    for path in sorted(stand_ins, key=len, reverse=True):
        text = re.sub(_as_in_a_card(path), stand_ins[path], text)
    return shared, text.encode(errors="surrogateescape")


def _replace_paths(recipe: dict[str, Any], stand_in: Callable[[str], str]) -> None:
    recipe["backbones"] = {code: stand_in(name) for code, name in recipe["backbones"].items()}
    recipe["extra"] = {key: [*map(stand_in, files)] for key, files in recipe["extra"].items()}
    for member in recipe["members"].values():
        member["backbone"] = stand_in(member["backbone"])
        member["files"] = [*map(stand_in, member["files"])]
    hierarchy = recipe["tasks"].get(FINEGRAINED, {}).get("hierarchy")
    if hierarchy and hierarchy["glove"]:
        hierarchy["glove"] = stand_in(hierarchy["glove"])


def _as_in_a_card(path: str) -> str:
    """Markdown escapes some characters, and YAML breaks lines at spaces and doubles quotes."""
    parts = re.findall(r"([^\W_]+)|(\s+)|(.)", path)
    pattern = "".join(
        word or (r"\s+" if space else rf"(?:\\|'(?='))?{re.escape(sign)}")
        for word, space, sign in parts
    )
    return rf"(?<![\w-]){pattern}(?![\w-])"
