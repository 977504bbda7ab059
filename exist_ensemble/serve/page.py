"""The page at `/`, whole in one response."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from exist_ensemble.markup import templates
from exist_ensemble.run.card import CARD_FILE, card_text
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.serve.limits import Limits
from exist_ensemble.serve.uploads import SUFFIXES

_PACKAGE = "exist_ensemble.serve"
_SECTION = re.compile(r"^## (.*?)\s*\n(.*?)(?=^#|\Z)", re.M | re.S)


def render_page(
    run: Path, manifest: Manifest, limits: Limits, needs_token: bool
) -> tuple[str, str]:
    """And the policy under which a browser runs its script and style, and nothing else."""
    script, style = (
        (files(_PACKAGE) / f"page.{each}").read_text("utf-8") for each in ("js", "css")
    )
    card = (run / CARD_FILE).read_text("utf-8", "replace") if (run / CARD_FILE).is_file() else ""
    page = templates(_PACKAGE).get_template("page.html.jinja")
    html = page.render(
        script=script,
        style=style,
        languages=manifest.languages,
        limitations=_limitations(card) or _limitations(card_text(manifest).decode()),
        limits=limits,
        suffixes=SUFFIXES,
        needs_token=needs_token,
    )
    return html, (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )


def _limitations(card: str) -> list[str]:
    """What a card is for, and its list of limits or else its paragraphs on them, as plain text."""
    sections = {title.lower(): text for title, text in _SECTION.findall(card)}
    text = "\n" + sections.get("limitations", sections.get("measured failures", "")).strip()
    items = re.split(r"\n[-*] ", text)[1:] or text.split("\n\n")
    use = [f"Intended use: {sections['intended use']}"] if "intended use" in sections else []
    return [" ".join(item.replace("`", "").split()) for item in (*use, *items) if item.strip()]


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
