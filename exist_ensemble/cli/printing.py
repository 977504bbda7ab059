"""Results as text for a terminal."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Column, Table

from exist_ensemble.inference.explanation import Explanation
from exist_ensemble.prediction import Prediction, named

_MOST_COLUMNS = 6  # that fit in 80
_WORDS_SHOWN = 8


def readable(prediction: Prediction) -> str:
    if prediction.unanswered:
        return f"unanswered: {prediction.unanswered}"
    lines = [f"language: {prediction.language}"]
    for task, answer in prediction.labels.items():
        scores = prediction.scores[task]
        shown = [f"{label} (probability {scores[label]:.2f})" for label in named(answer)]
        lines += [
            f"{task}: {each}" for each in shown or ["unanswered" if answer is None else "none"]
        ]
    return "\n".join(lines)


def explained(explanation: Explanation) -> str:
    lines = [readable(explanation.prediction)]
    if explanation.span:
        lines.append(f"decided by the span: {' '.join(map(_printable, explanation.span.split()))}")
    lines += ["members:"] * bool(explanation.votes)
    for member, votes in explanation.votes.items():
        shown = (f"{task} {label} ({score:.2f})" for task, (label, score) in votes.items())
        lines.append(f"  {member}: {', '.join(shown)}")
    if words := sorted(explanation.words, key=lambda pair: -abs(pair[1]))[:_WORDS_SHOWN]:
        lines.append(f"what each word adds to the probability of {explanation.label}:")
    return "\n".join([*lines, *(f"  {effect:+.2f} {_printable(word)}" for word, effect in words)])


def _printable(word: str) -> str:
    """A post's control characters must not reach the terminal."""
    return word if word.isprintable() else ascii(word)


def print_table(title: str, rows: Mapping[str, Mapping[str, float | str]]) -> None:
    """A table that is too wide is turned on its side."""
    names = list(dict.fromkeys(name for values in rows.values() for name in values))
    if len(names) > max(_MOST_COLUMNS, len(rows)):
        rows, names = {n: {k: v[n] for k, v in rows.items() if n in v} for n in names}, list(rows)
    columns = (Column(name, justify="right", overflow="fold") for name in names)
    table = Table(
        Column(title, overflow="fold"), *columns, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1)
    )
    for name, values in rows.items():
        cells = (values.get(column, "") for column in names)
        table.add_row(name, *(f"{v:.4f}" if isinstance(v, float) else str(v) for v in cells))
    if rows:
        Console(markup=False, emoji=False).print(table)
