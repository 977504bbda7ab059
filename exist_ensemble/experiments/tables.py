"""A comparison as tables, for a terminal or a paper."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path

from rich.filesize import decimal

from exist_ensemble.experiments.comparison import Comparison
from exist_ensemble.files import Output
from exist_ensemble.markup import TABLE_FORMATS, Cells
from exist_ensemble.scoring.bootstrap import Interval
from exist_ensemble.scoring.metrics import METRIC_NAMES
from exist_ensemble.scoring.references import results_table


def tables_of(comparisons: Mapping[str, Comparison]) -> Iterator[tuple[str, Cells, int]]:
    """Two for each task, with their captions and how many of their columns hold names."""
    for task, own in comparisons.items():
        count, where = len(own.pairs), f"on {own.rows:,} {own.on} rows"
        caption = (
            f"{task} by {METRIC_NAMES[own.metric]} {where}, with 95% bootstrap intervals. Gaps are "
            f"paired, and p is corrected for {count} comparison{'s' * (count > 1)}."
        )
        yield caption, [*_ranking(own)], 2
        ours = {_name(entry.run): entry.scores for entry in own.runs}
        note, cells = results_table(ours, own.baseline, own.published)
        yield f"{task} {where}. {note}", cells, 1


def checked_output(path: Path, overwrite: bool, inputs: Sequence[Path]) -> Output:
    output = Output(path, "comparison", overwrite, inputs)
    output.check_suffix(TABLE_FORMATS)
    output.check()
    return output


def write_tables(output: Output, comparisons: Mapping[str, Comparison]) -> None:
    as_table = TABLE_FORMATS[output.path.suffix.lower()]
    with output.written() as draft:
        text = "\n".join(as_table(*table) for table in tables_of(comparisons))
        draft.write_text(text, encoding="utf-8")


def _ranking(comparison: Comparison) -> Iterator[list[str]]:
    metric = METRIC_NAMES[comparison.metric]
    yield ["Rank", "Run", metric, "Gap to first", "p (Holm)", "Training", "Size"]
    for entry, pair in zip(comparison.runs, [None, *comparison.pairs], strict=False):
        seconds, size = entry.training_seconds, entry.size_bytes
        yield [
            str(entry.rank),
            _name(entry.run),
            _interval(entry.score),
            _interval(pair.difference) if pair else "",
            _p(pair.p_holm) if pair else "",
            "n/a" if seconds is None else str(timedelta(seconds=round(seconds))),
            "n/a" if size is None else decimal(size),
        ]


def _name(run: str) -> str:
    return run if run.isprintable() else ascii(run)


def _interval(each: Interval) -> str:
    return f"{each.value:z.3f} ({each.low:z.3f}, {each.high:z.3f})"


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"
