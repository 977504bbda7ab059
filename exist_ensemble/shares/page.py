"""`estimate --out`: one HTML page that needs no other file, and a folder for a paper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import accumulate, pairwise
from pathlib import Path

from exist_ensemble.files import Output, Page
from exist_ensemble.markup import templates
from exist_ensemble.shares import wording
from exist_ensemble.shares.findings import Findings, Share
from exist_ensemble.shares.paper import Section, sections_of, write_files
from exist_ensemble.shares.periods import Every, ordinal

_STEPS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25)
_MOST_TICKS, _MOST_DATES = 5, 4
_LONGEST_GAP = 4  # in periods, so that one stray old post does not squeeze the rest together


@dataclass(frozen=True)
class Axis:
    """Of shares, from 0."""

    ticks: Sequence[float]

    @classmethod
    def fitting(cls, shares: Sequence[Share]) -> "Axis":
        top = max((max(share.high or 0, share.flagged or 0) for share in shares), default=0)
        step = next(step for step in _STEPS if top <= step * _MOST_TICKS)
        return cls([step * tick for tick in range(max(math.ceil(top / step - 1e-9), 1) + 1)])

    def place(self, value: float) -> float:
        """In percent of its length."""
        return round(100 * value / self.ticks[-1], 2)


@dataclass(frozen=True)
class Timeline:
    points: Sequence[tuple[float, Share]]
    """Each period, after its place in percent of the width."""
    dated: Sequence[tuple[float, Share]]
    """Those whose dates are written under the axis."""
    is_shortened: bool

    @classmethod
    def of(cls, shares: Sequence[Share], every: Every) -> "Timeline":
        periods = {ordinal(s.period, every): s for s in shares if s.period}
        gaps = [later - period for period, later in pairwise(periods)]
        longest = _LONGEST_GAP * min(gaps, default=0)
        places = [0, *accumulate(min(gap, longest) for gap in gaps)]
        points = [
            (round(8 + 84 * place / places[-1], 2) if gaps else 50, share)
            for place, share in zip(places, periods.values(), strict=False)
        ]
        dated = points[:1]
        for point in points:
            if point[0] - dated[-1][0] >= 100 / _MOST_DATES:
                dated.append(point)
        return cls(points, dated, any(gap > longest for gap in gaps))


def page_at(out: str | Path, overwrite: bool, inputs: Sequence[Path]) -> Page:
    """Checked, before the work."""
    (page := Page(Output(Path(out).expanduser(), "page of shares", overwrite, inputs))).check()
    return page


def write_page(findings: Findings, page: Page) -> None:
    sections: dict[str, list[Section]] = {}
    for section in sections_of(findings):
        sections.setdefault(section.kind, []).append(section)
    template = templates("exist_ensemble.shares").get_template("page.html.jinja")
    text = template.render(
        findings=findings,
        sections=sections,
        folder=page.folder.path.name,
        release=version("exist-ensemble"),
        words=wording,
        axis_for=Axis.fitting,
        timeline_of=Timeline.of,
    )
    with page.written() as (draft, folder):
        draft.write_text(text, encoding="utf-8", errors="replace")
        write_files(findings, folder)
