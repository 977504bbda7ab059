"""A run's manifest and card without the paths of the machine that trained it.

They can name a person, a client or a project. Prediction reads only those of descriptions, which
whoever fetches the run writes anew.
"""

import re
from pathlib import PureWindowsPath

from exist_ensemble.registry import KINDS
from exist_ensemble.run.card import card_text
from exist_ensemble.run.manifest import Manifest


def without_local_paths(manifest: Manifest, card: bytes | None) -> tuple[Manifest, bytes]:
    """Each path gives way to a number, since members of one backbone share its frozen layers."""
    stand_ins = dict[str, str]()
    public = {*KINDS, *(name for group in manifest.groups.values() for name in group.revisions)}

    def stand_in(name: str) -> str:
        number = len(stand_ins) + 1
        return name if name in public else stand_ins.setdefault(name, f"(local path {number})")

    def within_reach(name: str) -> str:
        path = PureWindowsPath(name)  # which knows both separators
        is_outside = path.anchor or name.startswith("~") or ".." in path.parts
        return stand_ins.setdefault(name, path.name) if is_outside else name

    values = manifest.model_dump(mode="json", context=stand_in)
    for extra in (group["recipe"]["extra"] for group in values["parts"].values()):
        extra["descriptions"] = [*map(within_reach, extra.get("descriptions", ()))]
    shared = Manifest.model_validate(values)
    if card is None or card == card_text(manifest):
        return shared, card_text(shared)
    text = card.decode(errors="surrogateescape")  # edited, or an earlier release's
    for path in sorted(stand_ins, key=len, reverse=True):
        text = re.sub(_as_in_a_card(path), stand_ins[path], text)
    return shared, text.encode(errors="surrogateescape")


def _as_in_a_card(path: str) -> str:
    """Markdown escapes some characters, and YAML breaks lines at spaces and doubles quotes."""
    parts = re.findall(r"([^\W_]+)|(\s+)|(.)", path)
    pattern = "".join(
        word or (r"\s+" if space else rf"(?:\\|'(?='))?{re.escape(sign)}")
        for word, space, sign in parts
    )
    return rf"(?<![\w-]){pattern}(?![\w-])"
