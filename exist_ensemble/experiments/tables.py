"""A comparison as cells, and as Markdown or LaTeX."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path

from rich.filesize import decimal

from exist_ensemble.experiments.comparison import Comparison
from exist_ensemble.files import Output
from exist_ensemble.markup import as_markdown_text
from exist_ensemble.scoring.ranking import Interval

_Rows = Sequence[Sequence[str]]

_BESIDE = ("accuracy", "macro_f1", "icm", "icm_soft")
_IN_LATEX = {each: f"\\{each}" for each in "{}$&#_%"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
}


def cells(comparison: Comparison) -> list[dict[str, str]]:
    """A row for each run. A name's control characters are spelled out."""
    rows = []
    for entry, pair in zip(comparison.runs, [None, *comparison.pairs], strict=False):
        seconds, size = entry.training_seconds, entry.size_bytes
        rows.append(
            {
                "rank": str(entry.rank),
                "run": entry.run if entry.run.isprintable() else ascii(entry.run),
                comparison.metric: _interval(entry.score),
                "gap to first": _interval(pair.difference) if pair else "",
                "p (Holm)": _p(pair.p_holm) if pair else "",
                "training": "n/a" if seconds is None else str(timedelta(seconds=round(seconds))),
                "size": "n/a" if size is None else decimal(size),
            }
        )
    return rows


def caption(task: str, comparison: Comparison) -> str:
    count = len(comparison.pairs)
    return (
        f"{task} by {comparison.metric} on {comparison.rows:,} {comparison.on} rows, with 95% "
        f"bootstrap intervals. Gaps are paired, and p is corrected for {count} "
        f"comparison{'s' * (count > 1)}."
    )


def checked_output(path: Path, overwrite: bool, inputs: Sequence[Path]) -> Output:
    output = Output(path, "comparison", overwrite, inputs)
    output.check_suffix(_FORMATS)
    output.check()
    return output


def write_tables(output: Output, comparisons: Mapping[str, Comparison]) -> None:
    as_table = _FORMATS[output.path.suffix.lower()]
    tables = []
    for task, comparison in comparisons.items():
        rows = cells(comparison)
        for row, entry in zip(rows, comparison.runs, strict=True):
            others = {m: f"{v:.3f}" for m, v in entry.scores.items() if m in _BESIDE}
            row.update(others | row)
        header = list(dict.fromkeys(name for row in rows for name in row))
        body = [[row.get(name, "n/a") for name in header] for row in rows]
        tables.append(as_table(caption(task, comparison), [header, *body]))
    with output.written() as draft:
        draft.write_text("\n".join(tables), encoding="utf-8")


def _interval(each: Interval) -> str:
    return f"{each.value:z.3f} ({each.low:z.3f}, {each.high:z.3f})"


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _markdown(title: str, rows: _Rows) -> str:
    lines = [f"| {' | '.join(map(as_markdown_text, row))} |" for row in rows]
    lines.insert(1, "|--:|---|" + "--:|" * (len(rows[0]) - 2))
    return "\n".join([as_markdown_text(title), "", *lines, ""])


def _latex(title: str, rows: _Rows) -> str:
    """It needs no package."""
    header, *body = (" & ".join(map(_as_latex_text, row)) + r" \\" for row in rows)
    columns = "rl" + "r" * (len(rows[0]) - 2)
    lines = [r"\begin{table*}", r"\centering\small", rf"\begin{{tabular}}{{{columns}}}", r"\hline"]
    lines += [header, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return "\n".join([*lines, rf"\caption{{{_as_latex_text(title)}}}", r"\end{table*}", ""])


def _as_latex_text(text: str) -> str:
    """Two hyphens or commas would join into another character."""
    return re.sub(r"([-,])(?=\1)", r"\1{}", text.translate(str.maketrans(_IN_LATEX)))


_FORMATS: dict[str, Callable[[str, _Rows], str]] = {".md": _markdown, ".tex": _latex}
