"""The page's sections, and each as files for a paper: CSV, LaTeX, Markdown and PDF."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from exist_ensemble.answers.spreadsheets import write_csv
from exist_ensemble.report import assets
from exist_ensemble.report.blocks import Block, Chart, Grid
from exist_ensemble.report.figures import STYLE
from exist_ensemble.shares import wording
from exist_ensemble.shares.findings import BLANK, Contrast, Findings, Measure, Share
from exist_ensemble.shares.periods import ordinal

_ROWS = 40  # of a table or a chart, which has to fit on a page
_MOST_PARTS = 5  # of each. The CSV has every row
_DATES, _LONGEST_NAME = 5, 32


@dataclass(frozen=True)
class Section:
    """Shares that are shown together."""

    kind: str
    """Labels, groups, periods or categories."""
    title: str
    heading: str
    """Of the column of names."""
    shares: Sequence[Share]
    drawn: Sequence[Share]
    """Those that have a figure of their own, and not a guess."""

    @property
    def is_estimated(self) -> bool:
        return any(share.estimate is not None for share in self.shares)

    def name(self, share: Share) -> str:
        return wording.subject(share) if share.is_whole else wording.part_name(share)


def sections_of(findings: Findings) -> Iterator[Section]:
    question, has_gold = findings.question, findings.has_gold
    wholes = [share for share in findings.shares if share.is_whole]
    yield Section("labels", wholes[0].task, "Label", wholes, wholes)
    for whole in wholes:
        own, title = [s for s in findings.shares if s.label == whole.label], wording.subject(whole)
        if groups := [s for s in own if s.group is not None and s.period is None]:
            known, rest = wording.ranked(groups, has_gold)
            yield Section("groups", title, ", ".join(question.by), [*known, *rest], known)
        if periods := [s for s in own if s.group is None and s.period is not None]:
            heading = "Week from" if question.period == "week" else question.period.capitalize()
            dated = wording.ranked([share for share in periods if share.period], has_gold)[0]
            yield Section("periods", title, heading, periods, dated)
    categories = defaultdict(list)
    for share in (share for share in findings.categories if share.is_whole):
        categories[share.task].append(share)
    for task, own in categories.items():
        yield Section("categories", task, "Of all posts", own, own)


def write_files(findings: Findings, folder: Path) -> None:
    every = [*findings.shares, *findings.categories]
    tables = {"shares": (Share, every), "model": (Measure, findings.measures)}
    tables |= {"contrasts": (Contrast, findings.contrasts)} if findings.contrasts else {}
    for name, (kind, items) in tables.items():
        rows = [[each.name for each in fields(kind)], *map(_row, items)]
        write_csv(folder / f"{name}.csv", rows, for_person=False)
    used: set[str] = set()
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        for block in _blocks(findings):
            stem = re.sub(r"[\W_]+", "-", block.name.lower())[:80].strip("-")
            while (key := f"{stem} {type(block)}") in used:
                stem += "-again"
            used.add(key)
            assets.save(block, folder / stem)


def _row(item: Any) -> Sequence[object]:
    """An empty cell stands for all the groups or periods, so a blank one has a name."""
    blanks = {"group": BLANK, "period": wording.NO_TIME}
    return [blanks.get(name, v) if v == "" else v for name, v in asdict(item).items()]


def _blocks(findings: Findings) -> Iterator[Block]:
    for section in sections_of(findings):
        name, has_gold = f"{section.kind} {section.title}", section.is_estimated
        what = "estimated shares, with 95% intervals" if has_gold else "shares that were flagged"
        caption = f"{section.title}: {what}."
        for part, shares in _in_parts(name, section.shares):
            yield _grid(part, caption, section, shares, has_gold)
        if section.kind == "periods" and section.drawn:
            yield Chart(name, caption, _over_time(section, findings))
        elif len(section.drawn) > 1:
            for part, shares in _in_parts(name, section.drawn):
                yield Chart(part, caption, _by_name(section, shares))
    if findings.contrasts:
        rows = [
            [
                wording.subject(c),
                c.kind,
                wording.part_name(c),
                *_in_points(c.estimate, c.low, c.high),
            ]
            for c in findings.contrasts
        ]
        caption = f"Differences, and changes a {findings.question.period}, with 95% intervals."
        yield Grid("contrasts", caption, ["Label", "Kind", "Of", "Points", "Low", "High"], rows)
    if findings.measures:
        rows = [
            [*map(str, astuple(m)[:4]), wording.percent(m.estimate), wording.interval(m)]
            for m in findings.measures
        ]
        header = ["Task", "Label", "Measure", "Labelled", "Estimate", "95% interval"]
        yield Grid("model", "The model on the labelled sample.", header, rows)


def _in_points(*values: float | None) -> list[str]:
    return [f"{100 * (value or 0):+.3g}" for value in values]


def _in_parts(name: str, shares: Sequence[Share]) -> Iterator[tuple[str, Sequence[Share]]]:
    for number, start in enumerate(range(0, len(shares), _ROWS)[:_MOST_PARTS], start=1):
        yield f"{name} {number}" if shares[_ROWS:] else name, shares[start : start + _ROWS]


def _grid(
    name: str, caption: str, section: Section, shares: Sequence[Share], has_gold: bool
) -> Grid:
    header = [
        section.heading,
        "Posts",
        "Flagged",
        *["Labelled", "Estimate", "95% interval"] * has_gold,
    ]
    rows = [
        [
            *(section.name(s), f"{s.posts:,}", wording.percent(s.flagged), f"{s.labelled:,}"),
            *(wording.estimated(s), wording.interval(s) * bool(s.labelled)),
        ][: len(header)]
        for s in shares
    ]
    return Grid(name, caption, header, rows)


def _by_name(section: Section, shares: Sequence[Share]) -> Figure:
    figure = Figure(figsize=(4.8, 1.1 + 0.17 * len(shares)), layout="constrained")
    axes, names = figure.add_subplot(), [" ".join(section.name(s).split()) for s in shares]
    _plot(figure, np.arange(len(shares)), shares, is_across=True)
    short = [n if len(n) <= _LONGEST_NAME else f"{n[: _LONGEST_NAME - 1]}…" for n in names]
    axes.set_yticks(range(len(shares)), short, fontsize=7)
    axes.set(xlabel=f"Share of posts: {section.title}", ylim=(len(shares) - 0.4, -0.6))
    axes.set_xlim(left=0)
    return figure


def _over_time(section: Section, findings: Findings) -> Figure:
    figure = Figure(figsize=(4.8, 3), layout="constrained")
    axes, shares = figure.add_subplot(), sorted(section.drawn, key=lambda s: s.period or "")
    places = np.array([ordinal(s.period or "", findings.question.period) for s in shares])
    _plot(figure, places, shares, is_across=False)
    dated = np.unique(places.searchsorted(np.linspace(places[0], places[-1], _DATES)))
    axes.set_xticks(places[dated], [shares[n].period or "" for n in dated], fontsize=7)
    axes.set(ylabel=f"Share of posts: {section.title}")
    axes.set_ylim(bottom=0)
    return figure


def _plot(figure: Figure, places: Any, shares: Sequence[Share], is_across: bool) -> None:
    [axes], order = figure.axes, -1 if is_across else 1
    style: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 3.5, "clip_on": False}
    flagged: tuple[Any, ...] = (places, [share.flagged for share in shares])[::order]
    axes.plot(*flagged, color="#d55e00", fillstyle="none", label="flagged by the model", **style)
    if shares[0].estimate is not None:
        middle, low, high = np.array([(s.estimate, s.low, s.high) for s in shares]).T
        (axes.hlines if is_across else axes.vlines)(places, low, high, color="#8cbfdd", zorder=1)
        label = "estimate, with its 95% interval"
        axes.plot(*(places, middle)[::order], color="#00588a", label=label, **style)
    values = axes.xaxis if is_across else axes.yaxis
    values.set_major_formatter(PercentFormatter(1))
    values.grid(color="#e6e6e6")
    axes.set_axisbelow(True)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
