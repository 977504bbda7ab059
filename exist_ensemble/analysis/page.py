"""`estimate --out`: one HTML page that needs no other file, and a folder of its tables."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from importlib.metadata import version
from itertools import accumulate, pairwise
from pathlib import Path

from exist_ensemble.analysis import wording
from exist_ensemble.analysis.periods import start_of
from exist_ensemble.analysis.shares import Agreement, Findings, Share
from exist_ensemble.analysis.sheet import write_rows
from exist_ensemble.errors import ExistError
from exist_ensemble.files import atomic_write
from exist_ensemble.markup import templates

_STEPS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25)
_MOST_TICKS, _MOST_DATES = 5, 4
_LONGEST_GAP = 4  # in periods, so that one stray old post does not squeeze the rest together


@dataclass(frozen=True)
class Axis:
    """Of shares, from 0."""

    ticks: Sequence[float]

    @classmethod
    def fitting(cls, shares: Sequence[Share]) -> "Axis":
        """The intervals of parts with a few labels may run off it, so that the rest can be read."""
        enough = min(10, max(share.labelled for share in shares))
        top = max(max(s.high or 0, s.flagged) for s in shares if s.labelled >= enough)
        step = next(step for step in _STEPS if top <= step * _MOST_TICKS)
        return cls([step * tick for tick in range(max(math.ceil(top / step - 1e-9), 1) + 1)])

    def place(self, value: float) -> float:
        """In percent of its length."""
        return round(100 * min(value / self.ticks[-1], 1), 2)


@dataclass(frozen=True)
class Timeline:
    points: Sequence[tuple[float, Share]]
    """Each period, after its place in percent of the width."""
    dated: Sequence[tuple[float, Share]]
    """Those whose dates are written under the axis."""
    is_shortened: bool

    @classmethod
    def of(cls, shares: Sequence[Share]) -> "Timeline":
        days = {start_of(s.period).toordinal(): s for s in shares if s.period}
        gaps = [later - day for day, later in pairwise(days)]
        longest = _LONGEST_GAP * min(gaps, default=0)
        places = [0, *accumulate(min(gap, longest) for gap in gaps)]
        points = [
            (round(8 + 84 * place / places[-1], 2) if gaps else 50, share)
            for place, share in zip(places, days.values(), strict=False)
        ]
        dated = points[:1]
        for point in points:
            if point[0] - dated[-1][0] >= 100 / _MOST_DATES:
                dated.append(point)
        return cls(points, dated, any(gap > longest for gap in gaps))


def check_page_path(out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise ExistError(f"--out should be a file that ends in .html, found {out}.")


def write_page(findings: Findings, out: Path) -> list[Path]:
    folder = out.with_name(f"{out.stem}-files")
    shares = [*findings.shares, *findings.categories]
    for name, kind, items in (("shares", Share, shares), ("model", Agreement, findings.agreement)):
        with atomic_write(folder / f"{name}.csv") as draft:
            write_rows(draft, [[each.name for each in fields(kind)], *map(astuple, items)])
    parts: dict[tuple[bool, bool], dict[str, list[Share]]] = defaultdict(lambda: defaultdict(list))
    for share in findings.shares:
        parts[share.group is not None, share.period is not None][share.label].append(share)
    page = templates("exist_ensemble.analysis").get_template("page.html.jinja")
    text = page.render(
        findings=findings,
        wholes=[own[0] for own in parts[False, False].values()],
        categories=[s for s in findings.categories if s.group is None and s.period is None],
        groups=parts[True, False].values(),
        periods=parts[False, True].values(),
        folder=folder.name,
        release=version("exist-ensemble"),
        words=wording,
        axis_for=Axis.fitting,
        timeline_of=Timeline.of,
    )
    with atomic_write(out) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
    return [out, folder]
