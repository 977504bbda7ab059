"""Label sets that have a name, and how a cell spells a set of labels."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from exist_ensemble.errors import listed

FROM_DATA = "data"

# Parikh et al. (2019): each of the 14 merged labels, and those of the 23 that it stands for.
_MERGES = {
    "Role stereotyping": (),
    "Attribute stereotyping": (),
    "Body shaming": (),
    "Hyper-sexualization (excluding body shaming)": (),
    "Internalized sexism": (),
    "Hostile work environment": ("Pay gap", "Hostile work environment (excluding pay gap)"),
    "Denial or trivialization of sexist misconduct": (),
    "Threats": (),
    "Sexual assault": ("Rape", "Sexual assault (excluding rape)"),
    "Sexual harassment (excluding assault)": (),
    "Moral policing and victim blaming": (
        "Tone policing",
        "Moral policing (excluding tone policing)",
        "Victim blaming",
    ),
    "Slut shaming": (),
    "Motherhood and menstruation-related discrimination": (
        "Motherhood-related discrimination",
        "Menstruation-related discrimination",
    ),
    "Other": (
        "Religion-based sexism",
        "Physical violence (excluding sexual violence)",
        "Mansplaining",
        "Gaslighting",
        "Other",
    ),
}
_MERGED = {label: merged for merged, labels in _MERGES.items() for label in labels or (merged,)}

Taxonomy = Mapping[str, str]
"""Each name that a file may use, and the label that it counts as."""


def taxonomy_of(names: Iterable[str]) -> Taxonomy:
    """Names that stand for themselves. Of several spellings of one, the first is kept."""
    spellings: dict[str, str] = {}
    return {name: spellings.setdefault(label_key(name), name) for name in names}


def labels_of(taxonomy: Taxonomy) -> tuple[str, ...]:
    return tuple(dict.fromkeys(taxonomy.values()))


def label_key(label: str) -> str:
    """What the spellings of one label share: `Pay gap` and `PAY_GAP` are the same."""
    return re.sub(r"[\s_-]+", "-", unicodedata.normalize("NFC", label).casefold())


def split_labels(cell: str) -> list[str]:
    """The labels of `a,b`, `a; b`, `a|b` or a list as Python or JSON writes it."""
    labels = (" ".join(label.split()).strip("[]'\" ") for label in re.split(r"[,;|]", cell))
    return [label for label in labels if label]


def check_label_set(labels: Sequence[str], in_one_cell: bool) -> None:
    """Raise `ValueError` for labels that a file could not tell apart."""
    if in_one_cell and (unreadable := [each for each in labels if split_labels(each) != [each]]):
        raise ValueError(
            f"a file could not hold {listed(unreadable)} as one label. Leave out commas, "
            "semicolons and bars, and quotes or spaces at either end."
        )
    if len({*map(label_key, labels)}) < max(len(labels), 2):
        raise ValueError("expected at least two labels, all different.")


TAXONOMIES: dict[str, Taxonomy] = {
    "sexism-23": taxonomy_of(_MERGED),
    "sexism-14": {**_MERGED, **taxonomy_of(_MERGES)},
}


def spellings_of(labels: Sequence[str]) -> dict[str, str]:
    """By `label_key`. A taxonomy's labels may also be given by the finer ones that they merge."""
    named = (each for each in TAXONOMIES.values() if labels_of(each) == tuple(labels))
    return {label_key(name): label for name, label in next(named, taxonomy_of(labels)).items()}
