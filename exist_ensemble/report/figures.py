"""The kinds of chart, in one style. Each is narrow enough for a phone or a paper's column."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a label with dollar signs stays text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=_COLOURS),
    "pdf.fonttype": 42,  # which conferences ask for
    "svg.hashsalt": "exist-ensemble",
}
_WIDTH = 4.8
_MOST_ANNOTATED = 12


def lines(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]], x: str, y: str, diagonal: bool = False
) -> Figure:
    figure, axes = _blank(3 + 0.17 * len(series))
    if diagonal:
        axes.plot([0, 1], [0, 1], color="grey", linewidth=0.8, linestyle=":")
    drawn = [
        axes.plot(*xy, marker="o" if np.size(xy[0]) < 20 else "", markersize=3.5)[0]
        for xy in series.values()
    ]
    if all(np.asarray(xs).dtype.kind == "i" for xs, _ in series.values()):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel=x, ylabel=y)
    axes.grid(color="#e6e6e6")
    if len(series) > 1:
        columns = 2 if max(map(len, series)) < 28 else 1
        figure.legend(drawn, list(series), loc="outside lower center", ncols=columns, frameon=False)
    return figure


def heatmap(
    values: NDArray[Any], shade: NDArray[Any], labels: Sequence[str], x: str = "", y: str = ""
) -> Figure:
    """A square of `values`, coloured by `shade` from 0 to 1. Columns take their rows' numbers."""
    size = len(labels)
    figure, axes = _blank(
        1.1 + size * (0.42 if size <= 6 else 0.27 if size <= _MOST_ANNOTATED else 0.14)
    )
    image = axes.imshow(shade, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    small: dict[str, Any] = {"fontsize": 9 if size <= 6 else 7 if size <= _MOST_ANNOTATED else 5.5}
    names = [f"{_short(label)} {number:>2}" for number, label in enumerate(labels, start=1)]
    axes.set_yticks(range(size), labels if size == 2 else names, **small)
    axes.set_xticks(range(size), labels if size == 2 else map(str, range(1, size + 1)), **small)
    axes.set(xlabel=x, ylabel=y)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if size > _MOST_ANNOTATED:
        figure.colorbar(image)
        return figure
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            colour = "white" if shade[row, column] > 0.6 else "black"
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour, **small)
    return figure


def bars(labels: Sequence[str], values: ArrayLike, notes: Sequence[str], x: str) -> Figure:
    """Values from 0 to 1, each with a note at its end."""
    figure, axes = _blank(0.8 + 0.2 * len(labels))
    axes.bar_label(axes.barh(range(len(labels)), values), notes, padding=3, fontsize=7)
    axes.set_yticks(range(len(labels)), [*map(_short, labels)], fontsize=7)
    axes.set(xlabel=x, xlim=(0, 1.2), xticks=[0, 0.5, 1], ylim=(len(labels) - 0.4, -0.6))
    return figure


def _blank(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, figure.add_subplot()


def _short(label: str) -> str:
    return label if len(label) <= 28 else label[:27] + "…"
