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

_PACKAGE = "exist_ensemble.serve"
_SECTION = re.compile(r"^## (.*?)\s*\n(.*?)(?=^#|\Z)", re.M | re.S)
# The ready model's categories, then those of the shared task's editions.
_MEANINGS = {
    "threats": "It threatens women with harm, wishes it on them, or urges others to do it.",
    "derogation": "It openly insults women, or treats them as objects or as less than human.",
    "animosity": "It is hostile in passing: a casual slur, a stereotype, a put-down posing as "
    "praise or advice.",
    "prejudiced discussion": "It denies that women are treated unfairly, justifies it, or casts "
    "men as the real victims.",
    "ideological-inequality": "It attacks feminism, or denies that women face inequality.",
    "stereotyping-dominance": "It assigns women to certain roles, or ranks men above them.",
    "objectification": "It reduces women to their bodies or their looks.",
    "sexual-violence": "It harasses sexually, demands sex, or concerns sexual assault.",
    "misogyny-non-sexual-violence": "It voices hatred of women, or other violence towards them.",
    "direct": "The post is itself sexist.",
    "reported": "It tells of sexism that a woman has met.",
    "judgemental": "It condemns a sexist act or situation.",
}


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
        meanings=_meanings(manifest),
        needs_token=needs_token,
    )
    return html, (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )


def _meanings(manifest: Manifest) -> dict[str, str]:
    """Only for a task that has just these labels, as a user's own may mean something else."""
    known = (
        task.classes
        for task in manifest.trained
        if all(label.lower() in _MEANINGS for label in task.classes)
    )
    return {label: _MEANINGS[label.lower()] for classes in known for label in classes}


def _limitations(card: str) -> list[str]:
    """What a card is for, and its list of limits or else its paragraphs on them, as plain text."""
    sections = {title.lower(): text for title, text in _SECTION.findall(card)}
    text = "\n" + sections.get("limitations", sections.get("measured failures", "")).strip()
    items = re.split(r"\n[-*] ", text)[1:] or text.split("\n\n")
    use = [f"Intended use: {sections['intended use']}"] if "intended use" in sections else []
    return [" ".join(item.replace("`", "").split()) for item in (*use, *items) if item.strip()]


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
