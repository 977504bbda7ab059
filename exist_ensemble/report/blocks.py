"""What a report is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure


@dataclass(frozen=True)
class Grid:
    name: str
    """That of its files."""
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    quotes_posts: bool = False
    """If so, it is folded away behind a warning and saved in no other file."""


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    figure: Figure


Block = Grid | Chart


def with_interval(figures: Mapping[str, float]) -> str:
    return f"{figures['value']:.3f} ({figures['low']:.3f} to {figures['high']:.3f})"
